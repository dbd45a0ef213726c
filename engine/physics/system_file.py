"""A system's TOML file, as it is written."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import model_validator

from metatui.engine.errors import InputError
from metatui.engine.physics.films import Films
from metatui.engine.physics.materials import Material
from metatui.engine.physics.mie import Mie
from metatui.engine.physics.outputs import Outputs
from metatui.engine.physics.rcwa.table import Rcwa
from metatui.engine.physics.structure import Structure
from metatui.engine.space.space import Limits
from metatui.engine.spectra.specs import Unit
from metatui.engine.spectra.units import dimension
from metatui.engine.tomlfile import OneOrMore
from metatui.engine.values import Value


class SystemFile(Value):
    description: str = ""
    unit: Unit  # of every length
    constraints: Annotated[tuple[str, ...], OneOrMore] = ()
    symmetries: tuple[dict[str, str], ...] = ()
    features: Annotated[tuple[str, ...], OneOrMore] = ()
    parameters: dict[str, Limits]
    materials: dict[str, Material] = {}
    response: Outputs
    mie: Mie | None = None
    films: Films | None = None
    rcwa: Rcwa | None = None

    @model_validator(mode="before")
    @classmethod
    def _check_order(cls, data: dict[str, Any]) -> dict[str, Any]:
        for table in (key for key, value in data.items() if isinstance(value, dict)):
            for key in data[table].keys() & {"description", "unit", "constraints", "symmetries", "features"}:
                raise ValueError(f"'{key}' stands under [{table}]. Move it to the top of the file, above every table.")
        if "unit" not in data:
            raise ValueError('the unit of the lengths is missing. Add unit = "nm" at the top of the file.')
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if dimension(self.unit) != "length":
            raise ValueError(f"unit is that of the lengths, so it cannot be {self.unit}. Use one such as nm or µm.")
        if sum(isinstance(value, Structure) for _, value in self) != 1:
            raise ValueError("describe the structure in one table: [mie], [films] or [rcwa].")
        if not self.parameters:
            raise ValueError("[parameters] is empty. Add one such as: thickness = { min = 10, max = 200 }")
        for name in self.materials.keys() & self.parameters.keys():
            raise ValueError(f"'{name}' is both a parameter and a material. Rename one.")
        return self

    @property
    def solver(self) -> str:
        return next(key for key, value in self if isinstance(value, Structure))

    @property
    def structure(self) -> Structure:
        return next(value for _, value in self if isinstance(value, Structure))

    @property
    def material_files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(leaf for leaf in _leaves(self) if isinstance(leaf, Path)))

    def refuse_idle_parameters(self) -> None:
        """One that nothing uses is a slip of the pen, and a whole run would be spent on the wrong structure."""
        users = (self.structure, self.materials, self.response, self.constraints)
        text = "\n".join(leaf for leaf in _leaves(users) if isinstance(leaf, str))
        for name in self.parameters:
            if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text):
                raise InputError(f"parameters.{name} is used nowhere. Use it in [{self.solver}], or remove it.")


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Value | dict | tuple):
        for part in value if isinstance(value, tuple) else dict(value).values():
            yield from _leaves(part)
    else:
        yield value
