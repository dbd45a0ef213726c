"""The time that a piece of work still needs."""

import time


class Pace:
    """Goes by the progress since it was made, as work that is resumed begins part of the way through."""

    def __init__(self, fraction: float = 0) -> None:
        self._began, self._first = time.monotonic(), fraction

    def seconds_left(self, fraction: float) -> float | None:
        if fraction <= self._first:
            return None
        return (time.monotonic() - self._began) * (1 - fraction) / (fraction - self._first)
