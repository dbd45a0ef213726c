"""A program in a pseudo-terminal of its own, as in a person's window. POSIX only."""

import contextlib
import fcntl
import os
import select
import signal
import struct
import termios
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

QUIT = "\x11"


def _log_in(device: int) -> None:
    os.login_tty(device)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # a new window does not inherit our own nohup


class Terminal:
    def __init__(self, command: Sequence[str], folder: Path, size: tuple[int, int] = (160, 48)) -> None:
        screen, device = os.openpty()
        self._screen = os.fdopen(screen, "r+b", buffering=0)
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.first_settings = self.settings
        self.output = bytearray()
        environment = os.environ | {"METATUI_HOME": str(folder / "home"), "TERM": "xterm-256color"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled already
        self.began = time.perf_counter()
        self.process = psutil.Popen(command, cwd=folder, env=environment, preexec_fn=lambda: _log_in(device))
        os.close(device)

    @property
    def settings(self) -> list[object]:
        return termios.tcgetattr(self._screen)

    @property
    def cpu_seconds(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))

    def wait_for(self, words: str, seconds: float = 200) -> float:
        """When `words`, or one of several that are parted by |, were next drawn."""
        start, deadline = len(self.output), time.monotonic() + seconds
        while not any(self.output.find(word.encode(), start) >= 0 for word in words.split("|")):
            start = max(start, len(self.output) - len(words.encode()))
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([self._screen], [], [], left)[0]:
                raise TimeoutError(words)
            if not (drawn := self._screen.read(1 << 16)):
                raise OSError("The terminal has been let go.")
            self.output += drawn
        return time.perf_counter()

    def rest(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            self.wait_for("\0", seconds)

    def press(self, key: str, effect: str = "") -> float:
        """The seconds until `effect` was drawn."""
        pressed = time.perf_counter()
        self._screen.write(key.encode())
        return self.wait_for(effect) - pressed

    def hang_up(self) -> None:
        self._screen.close()

    def exit_code(self, seconds: float = 60) -> int:
        if not self._screen.closed:
            with contextlib.suppress(OSError):  # raised when the process lets go of the terminal
                self.rest(seconds)
        return int(self.process.wait(seconds))

    def close(self) -> None:
        try:
            if self.process.poll() is None and not self._screen.closed:
                self.press(QUIT)
            self.exit_code()
        finally:
            self.hang_up()
            if self.process.poll() is None:
                self.process.kill()
