"""The headless view: a line for each thing that happens, and progress in between."""

import contextlib
import shutil
import time
from collections.abc import Callable
from typing import TextIO

from metatui.engine import events
from metatui.engine.pace import Pace
from metatui.engine.records.design import Design
from metatui.engine.records.node import Node
from metatui.engine.state import RunState
from metatui.engine.wording import duration, scientific
from metatui.tui.text import one_line, plain

SECONDS_BETWEEN_LOGGED_PROGRESS = 15  # in a file, where a line cannot be rewritten


class Console:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._live = stream, stream.isatty()
        self._last_line = time.monotonic()
        self._progress_shown = False
        self._finished_nodes: set[int] = set()

    def __call__(self, event: events.Event, state: RunState) -> None:
        match event:
            case events.Said(message=message):
                self.line(f"{message.speaker}: {plain(message.text)}".replace("\n", "\n  "))
            case events.DecisionTaken(decision=decision):
                wait = f", {duration(decision.simulating_seconds)}" if decision.simulating_seconds else ""
                cost = f" ({decision.new_calls:,} new{wait})" * bool(decision.new_calls)
                what = f"{decision.action} at {decision.dataset_size:,} samples{cost}"
                self.line(f"Controller ({decision.by}): {what}. {one_line(decision.reason)}")
            case events.NodeChanged(node=node) if node.status != "empty" and node.id not in self._finished_nodes:
                self._finished_nodes.add(node.id)
                self.line(_node_line(node))
            case events.Designed(result=result) if result.designs:
                self.line(_design_line(state.targets[result.target].name, result.designs[0]))
            case events.Working():
                self.progress(event.label, event.fraction, event.seconds_left)
            case events.Ended():
                self.progress("")

    def line(self, text: str) -> None:
        self._write(f"{text}\n")
        self._last_line = time.monotonic()

    def progress(self, label: str, fraction: float | None = None, seconds_left: float | None = None) -> None:
        parts = [
            one_line(label),
            "" if fraction is None else f"{fraction:.0%}",
            seconds_left and f"{duration(seconds_left)} left",
        ]
        text = " · ".join(part for part in parts if part)
        if self._live:
            self._write(text[: shutil.get_terminal_size().columns - 1])
            self._progress_shown = True
        elif label and time.monotonic() - self._last_line > SECONDS_BETWEEN_LOGGED_PROGRESS:
            self.line(f"  {text}")

    def counting(self, label: str) -> Callable[[int, int], None]:
        pace = Pace()

        def show(done: int, total: int) -> None:
            self.progress(f"{label} {done:,} of {total:,}", seconds_left=pace.seconds_left(done / total))

        return show

    def _write(self, text: str) -> None:
        # A reader that has gone, as `head` does, is no reason to lose a run.
        with contextlib.suppress(OSError):
            self._stream.write("\r\x1b[K" * self._progress_shown + text)
            self._stream.flush()
        self._progress_shown = False


def _node_line(node: Node) -> str:
    outcome = f"MSE {scientific(node.score.mse)}" if node.score else one_line(node.error)
    return f"  node {node.id}, {node.step}, {one_line(node.title)}: {outcome}"


def _design_line(name: str, design: Design) -> str:
    values = (
        f"{key} = {value if isinstance(value, str) else f'{value:.6g}'}" for key, value in design.parameters.items()
    )
    simulated = "unverified" if design.simulated_mse is None else f"simulated {scientific(design.simulated_mse)}"
    return "  " + one_line(
        f"{name}: {', '.join(values)} (surrogate MSE {scientific(design.surrogate_mse)}, {simulated})"
    )
