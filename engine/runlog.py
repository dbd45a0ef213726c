"""The run log: one line for each event, appended before the event is shown."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic_core import from_json

from metatui.engine import events
from metatui.engine.errors import InputError
from metatui.engine.pace import Pace
from metatui.engine.records.dialogue import Author, Message
from metatui.engine.state import RunState, fold, fold_all

FORMAT = 1
LOG_NAME = "events.jsonl"
LOCK_NAME = ".lock"
SECONDS_BETWEEN_PROGRESS = 0.5
Listener = Callable[[events.Event, RunState], None]
_EVENTS = {
    name: kind for name, kind in vars(events).items() if isinstance(kind, type) and issubclass(kind, events.Event)
}


def holds_run(folder: Path) -> bool:
    return (folder / LOG_NAME).is_file()


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / LOCK_NAME, thread_local=False)


def is_running(folder: Path) -> bool:
    """Whether some engine has the folder now."""
    try:
        with _lock(folder).acquire(blocking=False):
            return False
    except Timeout:
        return True
    except OSError:
        return False


class LogReader:
    """Folds a log into state. Call `catch_up` again to follow a run that another process is writing."""

    def __init__(self, folder: Path) -> None:
        if not holds_run(folder):
            raise InputError(f"{folder} holds no run: it has no {LOG_NAME}. Give the folder that a run wrote.")
        self.folder = folder
        self.state = RunState()
        self.whole_bytes = 0
        self._lines = 0
        self.catch_up()

    def catch_up(self) -> RunState:
        try:
            self.state = fold_all(self.state, self._new_events())
        except (ValueError, KeyError, TypeError, AssertionError) as error:
            raise InputError(
                f"{self.folder / LOG_NAME}, line {self._lines}, is damaged. Restore the file, or delete that line "
                "and those after it: simulations are stored apart and are not lost."
            ) from error
        return self.state

    def _new_events(self) -> Iterator[events.Event]:
        with (self.folder / LOG_NAME).open("rb") as file:
            file.seek(self.whole_bytes)
            for line in file:
                # A line with no end is still being written, or was torn by a crash before anyone saw it.
                if not line.endswith(b"\n"):
                    break
                self._lines += 1
                record = from_json(line)
                if record["event"] == "Opened" and record["data"]["format"] > FORMAT:
                    raise InputError(f"{self.folder} was written by a newer metatui. Upgrade metatui to open it.")
                yield _EVENTS[record["event"]].model_validate(record["data"])
                self.whole_bytes += len(line)


class RunLog:
    """The one writer of a run folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._lock = _lock(self.folder)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            self._file = (self.folder / LOG_NAME).open("ab", buffering=0)
        except Timeout as error:
            raise InputError(f"Another metatui is running in {folder}. Watch it with: metatui {folder}") from error
        except OSError as error:
            raise InputError(f"Cannot write a run in {folder}: {error.strerror}. Choose another folder.") from error
        try:
            reader = LogReader(self.folder)
        except InputError:
            self.close()
            raise
        self.state = reader.state
        self._whole_bytes = reader.whole_bytes
        self._file.truncate(self._whole_bytes)
        self._listeners: list[Listener] = []
        self._last_progress, self._pace = 0.0, Pace()

    def subscribe(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def append(self, event: events.Event) -> None:
        name, data = type(event).__name__, event.model_dump_json(by_alias=True, exclude_defaults=True)
        line = f'{{"event":"{name}","time":{time.time():.2f},"data":{data}}}\n'.encode()
        try:
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
            if not isinstance(event, events.Fleeting):
                os.fsync(self._file.fileno())
        except OSError:
            self._file.truncate(self._whole_bytes)
            raise
        self._whole_bytes += len(line)
        self.state = fold(self.state, event)
        for listener in self._listeners:
            listener(event, self.state)

    def say(
        self, speaker: str, text: str, *, by: Author = "built-in", tone: Literal["plain", "warning", "error"] = "plain"
    ) -> None:
        self.append(events.Said(message=Message(speaker=speaker, text=text, by=by, tone=tone)))

    def working(self, label: str, fraction: float | None = None, seconds_left: float | None = None) -> None:
        """Report what is running. Call it as often as you like: repeats are thinned, and give the time left."""
        now, repeat = time.monotonic(), self.state.working is not None and self.state.working.label == label
        if not repeat:
            self._pace = Pace(fraction or 0)
        elif now - self._last_progress < SECONDS_BETWEEN_PROGRESS:
            return
        if seconds_left is None and fraction is not None:
            seconds_left = self._pace.seconds_left(fraction)
        self._last_progress = now
        self.append(events.Working(label=label, fraction=fraction, seconds_left=seconds_left))

    def close(self) -> None:
        self._file.close()
        self._lock.release()
