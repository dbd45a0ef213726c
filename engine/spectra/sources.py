"""The layouts that existing data come in, each as columns of parameters and blocks of responses."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from metatui.engine.errors import InputError
from metatui.engine.spectra.colour import XYZ
from metatui.engine.spectra.curve import Curve
from metatui.engine.spectra.fitting import column_named
from metatui.engine.spectra.formats.arrays import read_arrays
from metatui.engine.spectra.formats.table import array_table
from metatui.engine.spectra.labels import axis_label, axis_rank, folded
from metatui.engine.spectra.quantities import meaning
from metatui.engine.spectra.rows import spans, with_axis_as_header, with_column_as_axis
from metatui.engine.spectra.specs import DatasetSpec
from metatui.engine.spectra.tables import Table, read_table
from metatui.engine.spectra.units import known_unit, split_label
from metatui.engine.values import Array

MAX_CHOICES = 64
_GEOMETRY_ARRAY = re.compile(r"geom|param|design|input|struct|feature|^[xg](_\w+)?$", re.I)


@dataclass(frozen=True)
class Column:
    name: str | None
    unit: str | None
    values: Array
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """Rows as their files have them, the bad ones included."""

    columns: list[Column]
    spectra: list[Curve]  # each with y of shape (rows, points)
    numbers: dict[str, Array] = field(default_factory=dict)  # responses that are not spectra
    faults: dict[int, str] = field(default_factory=dict)  # by row

    def without(self, rows: Sequence[int]) -> "Source":
        kept = np.setdiff1d(np.arange(len(self.columns[0].values)), rows)
        return Source(
            [replace(column, values=column.values[kept]) for column in self.columns],
            [c.but(y=_compacted(c.y, kept), phase=None if c.phase is None else c.phase[kept]) for c in self.spectra],
            {label: values[kept] for label, values in self.numbers.items()},
        )


def _compacted(rows: Array, kept: NDArray[np.intp]) -> Array:
    """Moves the rows up in place, since a copy of a large set could fill the memory."""
    for start in range(0, len(kept), 1024):
        rows[start : start + len(kept[start : start + 1024])] = rows[kept[start : start + 1024]]
    return rows[: len(kept)]


def joined(sources: Sequence[Source]) -> Source:
    """Files of one layout, end to end."""
    first = sources[0]
    if len(sources) == 1:
        return first
    if len({_layout(source) for source in sources}) > 1:
        raise InputError(
            "The files of dataset.table differ in their columns, units or points. Give them the same header."
        )
    columns = []
    for parts in zip(*(source.columns for source in sources), strict=True):
        words = [part.choices[int(i)] if i == i else "" for part in parts if part.choices for i in part.values]
        values = np.concatenate([part.values for part in parts])
        columns.append(choice_column(parts[0].name, words) if words else replace(parts[0], values=values))
    spectra = [
        parts[0].but(y=np.vstack([p.y for p in parts]), phase=np.vstack(phases) if len(phases) == len(parts) else None)
        for parts in zip(*(source.spectra for source in sources), strict=True)
        for phases in [[part.phase for part in parts if part.phase is not None]]
    ]
    numbers = {label: np.concatenate([source.numbers[label] for source in sources]) for label in first.numbers}
    starts = accumulate((len(source.columns[0].values) if source.columns else 0 for source in sources), initial=0)
    faults = {
        start + row: text for source, start in zip(sources, starts, strict=False) for row, text in source.faults.items()
    }
    return Source(columns, spectra, numbers, faults)


def _layout(source: Source) -> Hashable:
    spectra = tuple((curve.name, curve.x_unit, curve.x.tobytes(), curve.y.shape[1]) for curve in source.spectra)
    return tuple((c.name, c.unit, bool(c.choices)) for c in source.columns), spectra, tuple(source.numbers)


def two_tables(spec: DatasetSpec) -> Source:
    assert spec.geometries
    geometries = read_table(spec.geometries)
    own = [column for column in range(geometries.width) if not geometries.is_index(column)]
    columns, faults = _parameters(geometries, own)
    spectra: list[Curve] = []
    numbers: dict[str, Array] = {}
    for path in spec.responses:
        table = _with_rows(read_table(path), geometries)
        source = _responses(table, [c for c in range(table.width) if not table.is_index(c)])
        spectra += [_named_after(path, curve, len(spec.responses)) for curve in source.spectra]
        numbers |= source.numbers
        faults = source.faults | faults
    return Source(columns, spectra, numbers, faults)


def one_table(table: Table, spec: DatasetSpec) -> Source:
    own = [column for column in range(table.width) if not table.is_index(column)]
    names = [split_label(name)[0] for name in spec.names or ()]
    found = [column_named(table, name, names) for name in names]
    in_spectra = {column for span in spans(table) for column in span.columns if not set(span.columns) & set(found)}
    if in_spectra and not (spec.names and None not in found):
        first = min(in_spectra)
        parameters = [column for column in own if column < first or column in found]
        parameters = parameters or [column for column in own if column not in in_spectra]
    elif names and None not in found:
        parameters = [column for column in found if column is not None]
    elif names:
        parameters = own[: len(names)]
    elif 0 < (size := spec.axis.points if spec.axis else len(spec.labels)) < len(own):
        parameters = own[:-size]
    elif tuple(table.header[-3:]) == XYZ:
        parameters = own[:-3]
    else:
        raise InputError(
            f"{table.source} does not show which columns are parameters. List them in the task file, as in "
            f'dataset.names = ["{split_label(table.label(min(own, default=0)))[0] or "width"}", ...].'
        )
    columns, faults = _parameters(table, parameters)
    source = _responses(table, sorted(set(own) - set(parameters)))
    return Source(columns, source.spectra, source.numbers, source.faults | faults)


def named_arrays(path: Path) -> Source:
    """A matrix of geometries (or a vector for each parameter), matrices of responses, and perhaps an axis and names."""
    arrays = read_arrays(path)
    numeric = {name: a.squeeze() if a.ndim > 2 else a for name, a in arrays.items() if a.dtype.kind in "biufc"}
    numeric = {name: a.ravel() if 1 in a.shape else a for name, a in numeric.items() if a.size > 1}
    matrices = {name: array for name, array in numeric.items() if array.ndim == 2}
    if not matrices:
        raise InputError(f"{path} holds no matrix of responses. Save arrays named geometries and responses.")
    named = [name for name in matrices if _GEOMETRY_ARRAY.search(name)]
    key = named[0] if named else min(matrices, key=lambda name: matrices[name].size) if len(matrices) > 1 else None
    blocks = {name: array for name, array in matrices.items() if name != key}
    sizes = set.intersection(*(set(array.shape) for array in matrices.values()))
    vectors = {name: array for name, array in numeric.items() if array.ndim == 1}
    axis = max(vectors, key=axis_rank, default="")
    axis = axis if axis and axis_rank(axis) > 1 else ""
    if not sizes or not blocks or len(named) > 1:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in matrices.items())
        raise InputError(
            f"{path} holds {shapes:.200}. Save one matrix of geometries and one of responses, a row a design."
        )
    first = next(iter(blocks.values())).shape
    rows = max(sizes, key=lambda size: (not axis or size != len(vectors[axis]), size == first[0]))
    texts = [a.ravel().astype(str).tolist() for a in arrays.values() if a.dtype.kind in "US"]
    header: list[str]
    if key:
        matrix = matrices[key] if len(matrices[key]) == rows else matrices[key].T
        header = next((text for text in texts if len(text) == matrix.shape[1] and not known_unit(text[0])), [])
    else:
        header = [name for name, vector in vectors.items() if len(vector) == rows and name != axis]
        matrix = np.column_stack([vectors[name] for name in header] or [np.empty((rows, 0))])
    table = array_table(f"{path}, array {key}" if key else str(path), matrix, [label.strip() for label in header])
    columns, faults = _parameters(table, range(table.width))
    unit = axis_label(axis)[1] or next((known_unit(text[0]) for text in texts if len(text) == 1), None)
    spectra = []
    for name, block in blocks.items():
        table = array_table(f"{path}, array {name}", block if len(block) == rows else block.T)
        x = vectors[axis].real.astype(float) if axis and len(vectors[axis]) == table.width else np.empty(0)
        phases = None if table.phases is None else np.nan_to_num(table.phases)
        spectra.append(Curve(name, str(path), x, table.values, axis, unit, name, phases))
        faults = _faults(table, range(table.width)) | faults
    return Source(columns, spectra, faults=faults)


def choice_column(name: str | None, words: Sequence[str]) -> Column:
    spellings = {folded(word): word for word, _ in reversed(Counter(words).most_common()) if word}
    choices = tuple(sorted(spellings.values()))
    indices = {folded(word): index for index, word in enumerate(choices)}
    return Column(name, None, np.array([indices.get(folded(word), np.nan) for word in words], dtype=float), choices)


def _with_rows(table: Table, geometries: Table) -> Table:
    """The responses, laid out with one row for each geometry."""
    if table.rows == geometries.rows + 1:
        first = table.values[0][~np.isnan(table.values[0])]
        table = with_axis_as_header(table, [np.linspace(first[0], first[-1], len(first))] if first.size else [])
    elif table.rows != geometries.rows == table.width - 1 and not spans(table):
        table = with_column_as_axis(table)
    if table.rows != geometries.rows:
        raise InputError(
            f"{geometries.source} has {geometries.rows:,} rows, and {table.source} has {table.rows:,}. "
            "Give one response for each geometry, in the same order."
        )
    return table


def _named_after(path: Path, curve: Curve, files: int) -> Curve:
    """Of several files, "R.csv" and "phase.csv" say what they hold."""
    return curve if curve.name or files == 1 else curve.but(name=path.stem, label=path.stem)


def _parameters(table: Table, own: Sequence[int]) -> tuple[list[Column], dict[int, str]]:
    columns, numeric = [], []
    faults: dict[int, str] = {}
    for column in own:
        name, unit = split_label(table.label(column)) if table.label(column) else (None, None)
        if 2 * np.isnan(table.values[:, column]).sum() <= table.rows:
            columns.append(Column(name, unit if unit not in ("-", "1") else None, table.values[:, column]))
            numeric.append(column)
            continue
        words = [table.word(row, column) or "" for row in range(table.rows)]
        # Text that seldom repeats is a name or a remark, and not a choice.
        if 2 * words.count("") < table.rows and len(set(map(folded, words))) <= min(MAX_CHOICES, table.rows / 2):
            columns.append(choice_column(name, words))
            faults |= {row: f"{table.place(row)}: '{name}' is empty" for row, word in enumerate(words) if not word}
    return columns, faults | _faults(table, numeric)


def _responses(table: Table, own: Sequence[int]) -> Source:
    filled = sorted(set(own) & set(table.numeric_columns()))
    if not filled:
        raise InputError(f"{table.source} has no columns of responses. Check dataset.names.")
    found = [span for span in spans(table) if set(span.columns) <= set(own)]
    if found:
        used = sorted(column for span in found for column in span.columns)
        return Source([], [span.curve(table) for span in found], faults=_faults(table, used))
    faults = _faults(table, filled)
    labels = [table.label(column) for column in filled]
    if all(labels) and len(set(labels)) == len(labels):
        return Source([], [], {label: table.values[:, c] for label, c in zip(labels, filled, strict=True)}, faults)
    label = labels[0] if len(set(labels)) == 1 and meaning(labels[0]).kind else ""
    return Source([], [Curve(label, table.source, np.empty(0), table.columns(filled), label=label)], faults=faults)


def _faults(table: Table, columns: Sequence[int]) -> dict[int, str]:
    return {int(row): table.fault(int(row), columns) for row in np.flatnonzero(table.bad_rows(columns))}
