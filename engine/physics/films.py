"""The [films] table: a flat stack of uniform layers between two media."""

import functools
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from metatui.engine.errors import InputError
from metatui.engine.physics.dispersion import Complex
from metatui.engine.physics.film_kernel import Wave, amplitudes, echoes, intensity
from metatui.engine.physics.layers import Film, Laid, lay_out, material_keys
from metatui.engine.physics.light import Polarisation, incidence
from metatui.engine.physics.materials import Dimension, Material
from metatui.engine.physics.scene import Scene
from metatui.engine.physics.sketch import Sketch
from metatui.engine.physics.structure import Structure
from metatui.engine.spectra.quantities import POWERS
from metatui.engine.spectra.response import PHASE
from metatui.engine.tomlfile import suggestion
from metatui.engine.values import Array

PHASES = ("reflection phase", "transmission phase")
ARRAYS_IN_USE = 12  # while one layer is crossed
LAYERS_REMEMBERED = 32  # the layers of a period, and those that share a material, are worked out once


class Films(Structure):
    above: Material = Material(name="air")  # the light comes from here
    layers: tuple[Film, ...] = ()
    below: Material = Material(name="air")
    angle: Dimension = "0"
    polarisation: Polarisation = "unpolarised"

    def quantity(self, name: str) -> str:
        if name not in POWERS + PHASES:
            raise InputError(f"a stack of films has no '{name}'. {suggestion(name, POWERS + PHASES)}")
        if name in POWERS:
            return name
        if any(layer.incoherent for layer in self.layers):
            raise InputError(f"an incoherent layer leaves no '{name}'. Make its material the medium `below` instead.")
        if self.polarisation == "unpolarised" and self.angle not in ("0", "0.0"):
            raise InputError(f'unpolarised light at an angle has no \'{name}\'. Set polarisation to "s" or "p".')
        return PHASE

    def check(self, scene: Scene) -> None:
        for part in scene.parts(ARRAYS_IN_USE):
            incidence(part, self.angle)
            part.clear_index(self.above, "above")
            for material, key in material_keys(self._laid(part)).items():
                part.index(material, key)
            part.index(self.below, "below")

    def solve(self, scene: Scene, names: Sequence[str]) -> list[Array]:
        def solve_part(part: Scene) -> list[Array]:
            laid, oblique = self._laid(part), incidence(part, self.angle).any()
            kinds = ["s", "p"] if oblique and self.polarisation == "unpolarised" else [self.polarisation]
            lights = [_LitStack(self, laid, part, kind).results(names) for kind in kinds]
            shape = (part.count, len(part.wavelengths))
            return [np.broadcast_to(sum(each) / len(kinds), shape) for each in zip(*lights, strict=True)]

        return scene.in_parts(solve_part, ARRAYS_IN_USE)

    def sketch(self, scene: Scene) -> Sketch:
        layers = tuple(layer.slab(scene) for layer in self._laid(scene) if layer.thickness[0])
        above, below = scene.label(self.above), scene.label(self.below)
        return Sketch(kind="stack", unit=scene.unit, layers=layers, above=above, below=below)

    def _laid(self, scene: Scene) -> list[Laid]:
        laid = lay_out(self.layers, scene)
        for layer in (layer for layer in laid if layer.incoherent):
            fault = f"{layer.key.removesuffix('.material')} is incoherent, but thinner than a wavelength"
            scene.refuse(layer.thickness < scene.wavelengths.max(), f"{fault} (its thickness is in {scene.unit})")
        return laid


class _LitStack:
    """A batch of stacks under light of one polarisation."""

    def __init__(self, films: Films, laid: Sequence[Laid], scene: Scene, polarisation: str) -> None:
        index, angle = scene.clear_index(films.above, "above"), incidence(scene, films.angle)
        in_plane = index * np.sin(_column(angle)) if angle.any() else None
        wavenumber, keys = 2 * np.pi / scene.wavelengths, material_keys(laid)

        @functools.lru_cache(LAYERS_REMEMBERED)
        def wave(material: Material) -> Wave:
            return Wave.refracted(scene.index(material, keys.get(material, "below")), in_plane, polarisation)

        @functools.lru_cache(LAYERS_REMEMBERED)
        def passage(material: Material, thickness: bytes) -> Complex:
            return wave(material).passage(wavenumber * _column(np.frombuffer(thickness)))

        self._laid, self._wave, self._passage = laid, wave, passage
        self._above, self._below = Wave.refracted(index.astype(complex), in_plane, polarisation), wave(films.below)

    def results(self, names: Sequence[str]) -> list[Array]:
        thick = [position for position, layer in enumerate(self._laid) if layer.incoherent]
        *upper, last = pairwise([-1, *thick, len(self._laid)])
        coherent = self._amplitudes(*last)
        reflectance, transmitted = map(intensity, coherent)
        for top, bottom in reversed(upper):
            downwards, upwards = self._amplitudes(top, bottom), self._amplitudes(bottom, top)
            _, passage = self._cross(bottom)
            reflectance, transmitted = echoes(downwards, upwards, passage, (reflectance, transmitted))
        transmittance = transmitted * (self._below.admittance.real / self._above.admittance.real)
        powers = dict(zip(POWERS, (reflectance, transmittance, 1 - reflectance - transmittance), strict=True))
        return [powers[name].clip(0, 1) if name in POWERS else np.angle(coherent[PHASES.index(name)]) for name in names]

    def _amplitudes(self, near: int, far: int) -> tuple[Complex, Complex]:
        """Of the films between two positions in the stack, where -1 is the medium above."""
        step = 1 if near > far else -1
        between = (self._cross(position) for position in range(far + step, near, step))
        return amplitudes(self._medium(near), between, self._medium(far))

    def _cross(self, position: int) -> tuple[Wave, Complex]:
        layer = self._laid[position]
        return self._wave(layer.material), self._passage(layer.material, layer.thickness.tobytes())

    def _medium(self, position: int) -> Wave:
        if 0 <= position < len(self._laid):
            return self._wave(self._laid[position].material)
        return self._above if position < 0 else self._below


def _column(values: Array) -> Array:
    """(geometries, 1), or (1, 1) where they are all alike."""
    return values[:1, None] if (values == values[:1]).all() else values[:, None]
