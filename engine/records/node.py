"""A candidate script in the solution tree."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from metatui.engine.records.dialogue import Author
from metatui.engine.values import Value

Step = Literal["draft", "improve", "debug", "retrain", "modify"]
SCRIPT = "script.py"
OUTPUT = "output.txt"
STOPPED = "Stopped by you."
INTERRUPTED = "The run stopped while it was training."


class Score(Value):
    """The engine's own measure of a candidate, on validation rows."""

    mse: float
    standard_error: float
    rows: int


class TrainingPoint(Value):
    fraction: float  # of the time allowed
    loss: float
    holdout_mse: float | None = None


class Node(Value):
    id: int
    parent: int | None
    step: Step
    title: str  # a few words, for the tree
    plan: str
    by: Author
    samples: int  # the size of the data set, all splits together
    recipe: dict[str, JsonValue] | None = None  # the settings of a built-in recipe
    warm: bool = False  # whether it started from its parent's weights
    status: Literal["empty", "buggy", "valid"] = "empty"
    score: Score | None = None
    parameters: int = 0
    seconds: float = 0
    error: str = ""

    @property
    def faulty(self) -> bool:
        """Whether it failed by itself, and was not cut short."""
        return self.status == "buggy" and self.error not in (STOPPED, INTERRUPTED)


def ranked(nodes: Iterable[Node]) -> list[Node]:
    """The scored ones, best first. Scores on fewer validation rows are older, and do not compare with the rest."""
    keyed = [(-node.score.rows, node.score.mse, node.id, node) for node in nodes if node.score]
    return [node for *_, node in sorted(keyed)]


def best_of(nodes: Iterable[Node]) -> Node | None:
    return next(iter(ranked(nodes)), None)


def node_folder(run_folder: Path, node: int) -> Path:
    return run_folder / "nodes" / f"{node:04d}"
