"""What a person types, as values for a task. Each raises InputError with an example when it cannot be read."""

import re
from pathlib import Path
from typing import Any

import tomli

from metatui.engine.errors import InputError
from metatui.engine.runfolder import keep_target
from metatui.engine.spectra.bands import bands_toml
from metatui.engine.spectra.formats.cells import NUMBER

_UNIT = r"(?!(?:step|in|to)\b)[^\s\d,.+\-–][^\s,]*"
_FROM = rf"(?:from\s+)?(?P<min>{NUMBER})\s*(?:(?P<first_unit>{_UNIT})\s+)?"
_RANGE = rf"{_FROM}(?:to|\.\.|-|–|\s)\s*(?P<max>{NUMBER})\s*(?P<unit>{_UNIT})?"
_NAME = r"(?P<name>[^\W\d]\w*)\s*(?:[=:]|\s)\s*"
_LIMITS = re.compile(rf"{_NAME}{_RANGE}(?:,?\s*(?:in steps of|step)\s*(?P<step>{NUMBER})\s*(?P<step_unit>{_UNIT})?)?")
_FIXED = re.compile(rf"{_NAME}(?P<min>{NUMBER})\s*(?P<unit>{_UNIT})?")
_CHOICES = re.compile(rf"{_NAME}(?:one of\s+)(?P<choices>.+)")
_AXIS = re.compile(rf"{_RANGE}[\s,]+(?:in\s+|with\s+)?(?P<points>\d+)(?:\s*points)?")
_MINUTES_IN = {"s": 1 / 60, "m": 1, "h": 60, "d": 24 * 60}
LIMITS_EXAMPLE = "width 100 to 300 nm step 5; height = 220"
AXIS_EXAMPLE = "400 to 800 nm, 201 points"
BANDS_EXAMPLE = "above 0.9 from 500 to 550 nm, below 0.2 elsewhere"


def path(text: str) -> Path:
    """As typed, or as a terminal quotes a file that is dropped on it."""
    typed = text.strip().strip("'\"")
    for spelling in (typed, typed.replace("\\ ", " ")):
        if spelling and _exists(found := Path(spelling).expanduser()):
            return found.resolve()
    raise InputError(f"There is no file or folder '{typed}'.")


def target_source(text: str, run_folder: Path) -> str:
    """A file, a colour, or bands in words, which are kept as a file."""
    text = text.strip()
    if text.startswith("#"):
        return text
    try:
        return str(path(text))
    except InputError:
        if not re.search(r"\b(above|below|equal|peak|dip|over|under|least|most)\b.*\d|[<>=]", text, re.IGNORECASE):
            raise
    return str(keep_target(run_folder, "bands.toml", bands_toml(text).encode()))


def limits(text: str) -> dict[str, dict[str, Any]]:
    table: dict[str, dict[str, Any]] = {}
    for part in parts(text, r";|,\s*(?!step|in steps)(?=[^\W\d]\w*\s*[=:\s]\s*(?:from\s+|one of\s+|[-+.\d]))"):
        match = _FIXED.fullmatch(part) or _LIMITS.fullmatch(part) or _CHOICES.fullmatch(part)
        if match is None:
            raise InputError(f"'{part}' is not a parameter with its limits. Write them like: {LIMITS_EXAMPLE}")
        found = _in_one_unit(match)
        name = found.pop("name")
        table[name] = {key: value if key in ("unit", "choices") else float(value) for key, value in found.items()}
        if "choices" in found:
            table[name]["choices"] = parts(found["choices"], ",")
        else:
            table[name].setdefault("max", table[name]["min"])
    return table


def axis(text: str) -> dict[str, Any]:
    if (match := _AXIS.fullmatch(text.strip())) is None:
        raise InputError(f"'{text}' is not a range with its number of points.")
    return {
        "start": float(match["min"]),
        "stop": float(match["max"]),
        "points": int(match["points"]),
        "unit": _in_one_unit(match).get("unit"),
    }


def number(text: str) -> float:
    """3,000 and 3k are both three thousand."""
    digits = _without_separators(text)
    if (match := re.fullmatch(rf"({NUMBER})\s*([kK]?)", digits)) is None:
        raise InputError(f"'{text}' is not a number. Write it like 3000 or 2e-3.")
    return float(match[1]) * (1000 if match[2] else 1)


def minutes(text: str) -> float:
    """A time in any of its usual units. A bare number is in minutes."""
    match = re.fullmatch(
        r"(.*?)\s*(?:(s)(?:ec|econds?)?|(m)(?:ins?|inutes?)?|(h)(?:ours?)?|(d)(?:ays?)?)", text.strip()
    )
    if match is None or not match[1]:
        return number(text)
    return number(match[1]) * _MINUTES_IN["".join(filter(None, match.groups()[1:]))]


def setting(text: str) -> tuple[str, Any]:
    """A line of a task file, with its key in full."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (equals and re.fullmatch(r"[\w.]+", key)):
        raise InputError(f"'{text}' is not a setting. Write it like: forward.max_minutes = 5")
    try:
        return key, tomli.loads(f"value = {value}")["value"]
    except tomli.TOMLDecodeError:
        return key, value or None


def parts(text: str, separator: str = ";") -> list[str]:
    return [part.strip() for part in re.split(separator, text) if part.strip()]


def _in_one_unit(match: re.Match[str]) -> dict[str, str]:
    found = {key: value for key, value in match.groupdict().items() if value is not None}
    units = {found.pop(key) for key in ("first_unit", "unit", "step_unit") if key in found}
    if len(units) > 1:
        raise InputError(f"'{match[0]}' mixes units. Give all its numbers in one.")
    return found | {"unit": units.pop()} if units else found


def _without_separators(text: str) -> str:
    grouped = re.fullmatch(r"[1-9]\d{0,2}([,_ ]\d{3})+", text.strip())
    return re.sub(r"\D", "", text) if grouped else text.strip()


def _exists(candidate: Path) -> bool:
    try:
        return candidate.exists()
    except (OSError, ValueError):  # a sentence can be too long for a file's name
        return False
