"""Rows that exist already, as a space, a response and two arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from metatui.engine.errors import InputError
from metatui.engine.space.space import Parameter, Space
from metatui.engine.spectra.colour import XYZ
from metatui.engine.spectra.curve import Curve
from metatui.engine.spectra.curves import curves_of
from metatui.engine.spectra.design_tables import check_magnitudes, in_unit
from metatui.engine.spectra.fitting import fit, own_channel
from metatui.engine.spectra.formats.arrays import ARRAY_SUFFIXES
from metatui.engine.spectra.labels import axis_rank, folded
from metatui.engine.spectra.pairing import channel_named, chosen, pair
from metatui.engine.spectra.response import SINGLE, Channel, Response
from metatui.engine.spectra.rows import spans
from metatui.engine.spectra.sources import Column, Source, joined, named_arrays, one_table, two_tables
from metatui.engine.spectra.specs import DatasetSpec, Reading, settled_in
from metatui.engine.spectra.sweeps import sweep
from metatui.engine.spectra.tables import Table, check_file, only_table, read_tables
from metatui.engine.spectra.units import split_label
from metatui.engine.tomlfile import suggestion
from metatui.engine.values import Array
from metatui.engine.wording import counted

LISTED_FAULTS = 10


@dataclass(frozen=True, eq=False)
class Dataset:
    space: Space
    response: Response
    geometries: Array
    responses: Array
    notes: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()  # as the files have them, the constant ones included
    source: str = "The data set"


def load_dataset(spec: DatasetSpec) -> Dataset:
    files = " and ".join(map(str, spec.files[:2])) + (" and others" if len(spec.files) > 2 else "")
    with settled_in("dataset"):
        source, notes = _without_bad_rows(_read(spec))
        columns = _with_names(source.columns, spec, files)
        response, responses, understood = _responses(source, spec)
    names = [column.name or f"x{number}" for number, column in enumerate(columns, start=1)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{files}: two columns are called '{repeated[0]}'. Give each parameter its own name.")
    varying = {name: column for name, column in zip(names, columns, strict=True) if np.ptp(column.values) > 0}
    if not varying:
        raise InputError(f"{files}: no parameter varies between the rows. Give results for different geometries.")
    if constant := [name for name in names if name not in varying]:
        notes.append(f"Left out {counted(len(constant), 'constant column')}: {', '.join(constant):.200}.")
    space = Space(parameters=tuple(_parameter(name, column) for name, column in varying.items()))
    geometries = np.column_stack([column.values for column in varying.values()])
    return Dataset(space, response, geometries, responses, (*notes, *understood), tuple(columns), files)


def conform(dataset: Dataset, space: Space, response: Response) -> Dataset:
    """The same rows in the parameters, units and points of a system or simulator."""
    if space.names == dataset.space.names and [p.choices for p in space.parameters] == [
        p.choices for p in dataset.space.parameters
    ]:
        varying = [column for column in dataset.columns if np.ptp(column.values) > 0]
    else:
        varying = _matched(dataset, space)
    geometries = np.column_stack([_values(c, p, dataset) for c, p in zip(varying, space.parameters, strict=True)])
    if not any(column.unit for column in varying):
        check_magnitudes(dataset.source, space, geometries, "Give the units in dataset.names, as in")
    kept = ~np.isnan(geometries).any(axis=1)
    notes = (
        dataset.notes if space.names == dataset.space.names else tuple(n for n in dataset.notes if "constant" not in n)
    )
    if not kept.all():
        notes += (f"Left out {counted(int((~kept).sum()), 'row')} with a choice that the task does not list.",)
    with settled_in("dataset"):
        responses = dataset.responses if response == dataset.response else _on_points(dataset, response)
    responses = responses if kept.all() else responses[kept]
    return replace(
        dataset, space=space, response=response, geometries=geometries[kept], responses=responses, notes=notes
    )


def _read(spec: DatasetSpec) -> Source:
    if spec.geometries:
        return two_tables(spec)
    if not spec.files:
        raise InputError(f"{spec.table[0]} is an empty folder. Name the files that hold the data.")
    sources, curves = [], []
    for path in spec.files:
        if path.suffix.lower() in ARRAY_SUFFIXES and path.suffix.lower() != ".npy":
            check_file(path)
            sources.append(named_arrays(path))
        elif _is_sweep(tables := read_tables(path), spec):
            curves += curves_of(tables)
        else:
            sources.append(one_table(only_table(tables), spec))
    return joined([*sources, *([sweep(curves)] if curves else [])])


def _is_sweep(tables: Sequence[Table], spec: DatasetSpec) -> bool:
    """Whether the axis runs down a column, and that column is not named as a parameter."""
    names = {split_label(name)[0] for name in spec.names or ()}
    axes = [label for label in tables[0].header[:200] if axis_rank(label) > 2 and split_label(label)[0] not in names]
    return bool(axes) and not spans(tables[0])


def _without_bad_rows(source: Source) -> tuple[Source, list[str]]:
    if not source.columns:
        raise InputError("The data set gives no parameters. Export it with them, or give dataset.geometries.")
    rows = len(source.columns[0].values)
    faults = {
        int(row): f"row {row + 1}: '{c.name}' is not a number"
        for c in source.columns
        for row in np.flatnonzero(np.isnan(c.values))
    }
    faults |= source.faults
    if not faults:
        return source, []
    listed = "; ".join(faults[row] for row in sorted(faults)[:LISTED_FAULTS])
    listed += f"; and {len(faults) - LISTED_FAULTS:,} more" * (len(faults) > LISTED_FAULTS)
    if 2 * len(faults) > rows:
        raise InputError(f"{len(faults):,} of the data set's {rows:,} rows are bad. {listed}. Correct them.")
    return source.without(sorted(faults)), [f"Left out {counted(len(faults), 'bad row')}. {listed}."]


def _with_names(columns: Sequence[Column], spec: DatasetSpec, files: str) -> list[Column]:
    """`names` picks from the columns that the files name, or else names them all in order."""
    if not spec.names:
        return list(columns)
    labels = [split_label(name) for name in spec.names]
    by_name = {column.name: column for column in columns}
    if all(name in by_name for name, _ in labels):
        columns = [by_name[name] for name, _ in labels]
    elif len(labels) != len(columns):
        raise InputError(
            f"dataset.names has {len(labels)} names, and {files} has {len(columns)} parameters. Make them agree."
        )
    elif misplaced := [
        name for (name, _), column in zip(labels, columns, strict=True) if name in by_name and name != column.name
    ]:
        raise InputError(f"dataset.names gives '{misplaced[0]}' to another column than {files} does. Make them agree.")
    return [
        replace(column, name=name, unit=unit or column.unit)
        for column, (name, unit) in zip(columns, labels, strict=True)
    ]


def _parameter(name: str, column: Column) -> Parameter:
    if column.choices:
        return Parameter(name=name, min=0, max=len(column.choices) - 1, step=1, choices=column.choices)
    return Parameter(name=name, min=column.values.min(), max=column.values.max(), unit=column.unit)


def _responses(source: Source, spec: DatasetSpec) -> tuple[Response, Array, list[str]]:
    spectra, numbers = list(source.spectra), dict(source.numbers)
    if spec.axis and not spectra:
        spectra, numbers = [Curve("", "The data set", np.empty(0), np.column_stack(list(numbers.values())))], {}
    elif spec.labels:
        spectra, numbers = [], _labelled(source, spec.labels)
    spectra = [_on_given_axis(curve, spec) for curve in (chosen(spectra, spec) if spectra else [])]
    several = len(spectra) + bool(numbers) > 1
    names = [curve.name or f"{SINGLE} {n}" if several else spec.channel or SINGLE for n, curve in enumerate(spectra, 1)]
    if len(set(names)) < len(names):
        names = [f"{name} {number}" for number, name in enumerate(names, start=1)]
    pairs = dict(zip(names, spectra, strict=True))
    channels = [own_channel(curve, spec, name) for name, curve in pairs.items()]
    if numbers:
        name = "values" if several else SINGLE
        channels.append(Channel(name=name, labels=tuple(numbers), quantity="colour" if tuple(numbers) == XYZ else None))
        pairs[name] = Curve("", "The data set", np.empty(0), np.column_stack(list(numbers.values())))
    weights = {channel_named(name, channels).name: weight for name, weight in spec.weights.items()}
    response = Response(channels=tuple(c.but(weight=weights.get(c.name, c.weight)) for c in channels))
    fitted = fit(pairs, response, spec)
    changed = any(word in fitted.understood for word in (" to a ", "radians"))
    return response, fitted.values, [f"Responses: {fitted.understood}."] if changed else []


def _labelled(source: Source, labels: Sequence[str]) -> dict[str, Array]:
    """`labels` picks from the responses that the files name, or else names them all in order."""
    if set(labels) <= source.numbers.keys():
        return {label: source.numbers[label] for label in labels}
    columns = [*(column for curve in source.spectra for column in curve.y.T), *source.numbers.values()]
    if len(columns) != len(set(labels)):
        raise InputError(f"dataset.labels has {len(set(labels))} names for {len(columns):,} values. Make them agree.")
    return dict(zip(labels, columns, strict=True))


def _on_given_axis(curve: Curve, spec: DatasetSpec) -> Curve:
    if not spec.axis:
        return curve
    given = spec.axis.channel()
    if curve.x_unit:
        return curve  # the file's own axis says more
    if given.size != curve.y.shape[1]:
        raise InputError(
            f"dataset.axis has {given.size:,} points, and {curve.source} has {curve.y.shape[1]:,}. Correct points."
        )
    return curve.but(x=np.array(given.axis), x_unit=given.unit)


def _matched(dataset: Dataset, space: Space) -> list[Column]:
    columns = dataset.columns
    if not any(column.name for column in columns):
        if len(columns) != len(space.parameters):
            raise InputError(
                f"{dataset.source} has {len(columns)} columns of parameters, and the task has {len(space.parameters)}. "
                "Name the columns in dataset.names."
            )
        return list(columns)
    unused, matched = {column.name or "": column for column in columns}, []
    for parameter in space.parameters:
        alike = [name for name in unused if name.lower() == parameter.name.lower() and name not in space.names]
        if column := unused.pop(parameter.name if parameter.name in unused or not alike else alike[0], None):
            matched.append(column)
        elif parameter.fixed:
            matched.append(
                Column(parameter.name, None, np.full(len(dataset.responses), parameter.min), parameter.choices)
            )
        else:
            raise InputError(f"{dataset.source} has no column '{parameter.name}'. {suggestion(parameter.name, unused)}")
    for name in (name for name, column in unused.items() if np.ptp(column.values) > 0):
        raise InputError(
            f"{dataset.source} varies '{name}', which is not one of the task's parameters. "
            "Add it to them, or list the columns that count in dataset.names."
        )
    return matched


def _values(column: Column, parameter: Parameter, dataset: Dataset) -> Array:
    if bool(column.choices) != bool(parameter.choices):
        kind = f"one of {', '.join(parameter.choices)}" if parameter.choices else "a number"
        raise InputError(f"{dataset.source}: '{parameter.name}' must be {kind}. Correct that column.")
    if not column.choices:
        return in_unit(column.values, column.unit, parameter, dataset.source)
    listed = {folded(choice): index for index, choice in enumerate(parameter.choices)}
    indices = [listed.get(folded(choice), np.nan) for choice in column.choices]
    return np.asarray(np.take(indices, column.values.astype(int)), dtype=float)


def _on_points(dataset: Dataset, response: Response) -> Array:
    own = dataset.response
    curves = []
    for channel, part in zip(own.channels, own.slices, strict=True):
        numbered = not channel.unit and channel.axis == tuple(range(1, channel.size + 1))
        x, y = np.array(() if numbered else channel.axis), dataset.responses[:, part]
        wanted = next((c.labels for c in response.channels if c.labels and set(c.labels) <= set(channel.labels)), ())
        y = y[:, [channel.labels.index(label) for label in wanted]] if wanted else y
        curves.append(Curve(channel.name, dataset.source, x, y, x_unit=channel.unit, label=channel.quantity or ""))
    if len(curves) == 1 < len(response.channels) and not curves[0].x.size and own.size == response.size:
        return dataset.responses
    return fit(pair(curves, response.channels, Reading()), response, Reading()).whole(dataset.source, response)
