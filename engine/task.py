"""The task file: what the person asks for. What they leave out stays None, for the Planner to fill in."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from metatui.engine.records.plan import Stage
from metatui.engine.simulators.spec import ClusterSpec, SimulatorSpec
from metatui.engine.space.space import Limits, Positive
from metatui.engine.spectra.specs import DatasetSpec, Reading
from metatui.engine.tomlfile import OneOrMore, RelativePath, beside_file
from metatui.engine.values import Value

MAX_SAMPLES = 2_000_000
Samples = Annotated[int, Field(ge=10, le=MAX_SAMPLES)]


def _anchor_system(system: str, info: ValidationInfo) -> str:
    return str(beside_file(Path(system), info)) if system.lower().endswith(".toml") else system


def _anchor_target(target: str, info: ValidationInfo) -> str:
    return target if target.startswith("#") else str(beside_file(Path(target), info))


TargetSource = Annotated[str, AfterValidator(_anchor_target)]  # a file, or a colour as #rrggbb


class Forward(Value):
    target_mse: Positive | None = None
    initial_samples: Samples | None = None
    max_samples: Samples | None = None
    max_rounds: Annotated[int, Field(ge=1)] | None = None
    max_minutes: Positive | None = None
    sampling: Literal["sobol", "active"] = "sobol"
    script: RelativePath | None = None  # the person's own training script, as the first candidate
    samples_from: RelativePath | None = None  # an earlier run
    recipes: tuple[str, ...] = ()  # to try first; a run notes here what it took from memory

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.initial_samples and self.max_samples and self.initial_samples > self.max_samples:
            raise ValueError("initial_samples is above max_samples. Lower the first or raise the second.")
        return self


class Inverse(Reading):
    target: Annotated[tuple[TargetSource, ...], OneOrMore] = ()
    model: RelativePath | None = None
    designs: Annotated[int, Field(ge=1, le=100)] | None = None
    simulator_calls: Annotated[int, Field(ge=0)] | None = None
    total_calls: Samples | None = None
    strategy: Literal["global", "targeted"] | None = None
    target_mse: Positive | None = None  # the error at which a design counts as reaching its target
    method: Literal["levenberg-marquardt", "neural-adjoint"] = "levenberg-marquardt"
    robust: bool = False  # optimise the error expected under each parameter's spread


class Llm(Value):
    model: str
    base_url: str | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    scripts_per_round: Annotated[int, Field(ge=0, le=100)] = 4
    roles: dict[Literal["planner", "controller", "coder", "modifier"], str] = {}
    prompts: RelativePath | None = None  # a folder whose files replace the prompts of the same name


class Task(Value):
    description: str = ""
    system: Annotated[str, AfterValidator(_anchor_system)] | None = None
    truncation: Annotated[int, Field(ge=1)] | None = None  # replaces an RCWA system's own
    stages: Annotated[tuple[Stage, ...], OneOrMore, Field(min_length=1)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    constraints: Annotated[tuple[str, ...], OneOrMore] = ()
    symmetries: tuple[dict[str, str], ...] = ()
    features: Annotated[tuple[str, ...], OneOrMore] = ()
    dataset: DatasetSpec | None = None
    simulator: SimulatorSpec | None = None
    cluster: ClusterSpec | None = None
    parameters: dict[str, Limits] = {}
    forward: Forward = Forward()
    inverse: Inverse = Inverse()
    llm: Llm | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.system and self.simulator:
            raise ValueError("give either system or [simulator], not both.")
        if not (self.system or self.simulator or self.dataset or self.inverse.model):
            raise ValueError('there is no source of data. Add system = "shell", a [dataset] or a [simulator].')
        return self
