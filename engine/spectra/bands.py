"""A wish in words, such as "above 0.9 from 280 to 320 THz, below 0.2 elsewhere", as a TOML file of bands."""

import re
from pathlib import Path
from typing import Any

import tomli_w

from metatui.engine.errors import InputError
from metatui.engine.spectra.formats.cells import NUMBER
from metatui.engine.spectra.quantities import meaning
from metatui.engine.spectra.units import known_unit
from metatui.engine.spectra.wishes import Wishes
from metatui.engine.tomlfile import validate

MAX_WORDS = 4000  # characters
_EXAMPLES = '"above 0.9 from 280 to 320 THz, below 0.2 elsewhere" or "peak at 550 nm, width 40"'
_UNIT = r"(?:(?:[nuµμmc]?m|[kMGTP]?Hz|m?eV|cm\^?-1|1/cm|microns?|nanomet\w+|Å)(?![\w-]))"
_PLACE = rf"{NUMBER} ?{_UNIT}?"
_LEVEL = rf"{NUMBER}(?![\d.]| ?{_UNIT})(?: ?(?:%|dB\b|deg\b|°|rad\b))?"
_LOWER = r"above|over|at least|more than|greater than|higher than|>=?|≥"
_UPPER = r"below|under|at most|less than|lower than|<=?|≤"
_PLACE_NEXT = r"(?:from|between|at|elsewhere|everywhere)\b"
# Each phrase fills the keys that its groups name. The first that matches is taken.
_PHRASES = tuple(
    re.compile(pattern, re.I)
    for pattern in (
        rf"(?P<line>peak|dip|notch|resonance)(?: of (?P<height>{_LEVEL}))?"
        rf"(?: (?:cent\w+ )?(?:(?:at|on|near|around) )?(?P<centre>{_PLACE}))?",
        rf"(?:width|fwhm|linewidth)(?: of| ?=)? ?(?P<width>{_PLACE})",
        rf"(?P<width>{_PLACE}) (?:wide|fwhm|linewidth)",
        rf"height(?: of| ?=)? ?(?P<height>{_LEVEL})",
        rf"(?:background|baseline)(?: of| ?=)? ?(?P<background>{_LEVEL})",
        r"(?P<shape>gaussian|lorentzian)",
        rf"weight(?: of| ?=)? ?(?P<weight>{NUMBER})",
        rf"(?:±|\+/?-|within) ?(?P<tolerance>{NUMBER})(?: ?(?:%|dB\b|deg\b))?(?![\d.]| ?{_UNIT}| ?(?:-|to))",
        rf"(?:{_LOWER}) ?(?P<above>{_LEVEL})(?! ?(?:-|to) ?\d)",
        rf"(?:{_UPPER}) ?(?P<below>{_LEVEL})(?! ?(?:-|to) ?\d)",
        rf"(?:equals?(?: to)?|exactly|about|==?) ?(?P<equal>{_LEVEL})",
        rf"between (?P<above>{_LEVEL}) and (?P<below>{_LEVEL})(?= {_PLACE_NEXT})",
        rf"(?P<equal>{_LEVEL})(?= {_PLACE_NEXT}| ?±)",
        rf"between (?P<from>{_PLACE}) and (?P<to>{_PLACE})",
        rf"(?:(?:from|over|in|across|for|at) )?(?P<from>{_PLACE}) ?(?:to|-|\.\.) ?(?P<to>{_PLACE})",
        rf"(?:from|beyond|{_LOWER}) ?(?P<from>{_PLACE})",
        rf"(?:up to|{_UPPER}) ?(?P<to>{_PLACE})",
        rf"at (?P<at>{_PLACE})",
        r"(?P<elsewhere>elsewhere|everywhere(?: else)?|otherwise|outside(?: it| that)?)",
        r"(?P<next>[;\n]|,|\.(?=\s|$)|(?:and|but)\b)",
        r"(?:i|want|need|make|keep|it|an?|the|with|of|is|be|to|should|must|stays?|please|range|band)\b",
        r"(?P<channel>[^\W\d]\w*)",
    )
)
_LEVELS, _PLACES = {"above", "below", "equal"}, {"from", "to", "at", "elsewhere"}


def bands_toml(text: str) -> str:
    """Every word must be understood, so that no wish is dropped unseen."""
    document: dict[str, list[dict[str, Any]]] = {}
    wishes = _wishes(_phrases(text))
    units = [unit for wish in wishes for key in ("to", "at", "centre", "from") if (unit := _unit(wish.get(key)))]
    for wish in wishes:
        line = wish.pop("line", "").lower()
        wish.pop("elsewhere", None)
        if line and "at" in wish:
            wish["centre"] = wish.pop("at")
        places = [wish[key] for key in ("from", "to", "at", "centre", "width") if key in wish]
        if places and units and not any(map(_unit, places)):
            wish["unit"] = units[-1]
        entry = {key: _written(key, value) for key, value in wish.items()}
        document.setdefault("peak" if line else "band", []).append(
            entry | ({"dip": True} if line in ("dip", "notch") else {})
        )
    try:
        validate(Wishes, document, source=f"'{text:.80}'", folder=Path())
    except InputError as error:
        raise InputError(f"{error} Write it like {_EXAMPLES}.") from error
    tables = [f"[[{kind}]]\n{tomli_w.dumps(entry)}" for kind, entries in document.items() for entry in entries]
    return "\n".join(tables)


def _phrases(text: str) -> list[dict[str, str]]:
    if len(text) > MAX_WORDS:
        raise InputError(f"The wish is over {MAX_WORDS:,} characters long. Write it as a TOML file of bands.")
    rest = re.sub(r"[^\S\n]+", " ", re.sub("[−–—]", "-", text)).replace(" percent", "%").strip()
    phrases = []
    while rest:
        match = next((match for phrase in _PHRASES if (match := phrase.match(rest))), None)
        found = {key: value.strip() for key, value in match.groupdict().items() if value} if match else {}
        if not match or ("channel" in found and not meaning(found["channel"]).kind):
            raise InputError(f"'{rest:.30}' is not understood. Write it like {_EXAMPLES}.")
        phrases.append(found)
        rest = rest[match.end() :].lstrip(" ()")
    return [phrase for phrase in phrases if phrase]


def _wishes(phrases: list[dict[str, str]]) -> list[dict[str, str]]:
    """A new wish starts where a phrase has no place in the last one."""
    wishes: list[dict[str, str]] = [{}]
    parted = False
    for phrase in phrases:
        if "next" in phrase:
            parted = True
            continue
        last, keys = wishes[-1], phrase.keys()
        placed = bool(last.keys() & _PLACES)
        complete = "centre" in last or (placed and bool(last.keys() & _LEVELS))
        starts = keys & {*_LEVELS, *_PLACES, "line", "channel"}
        if keys & last.keys() or (starts and complete and (parted or "centre" in last)):
            # "above 0.9 from 400 to 450 and from 600 to 650" repeats its level.
            repeats = keys & _PLACES and next((key for key in last if key != "channel"), "") in _LEVELS
            kept = {*_LEVELS, "channel"} if repeats else {"channel"}
            wishes.append({key: value for key, value in last.items() if key in kept})
        wishes[-1] |= phrase
        parted = False
    return [wish for wish in wishes if wish]


def _unit(place: str | None) -> str | None:
    return known_unit(re.sub(rf"^{NUMBER}", "", place or "").strip())


def _written(key: str, value: str) -> str | float:
    if re.fullmatch(NUMBER, value):
        return int(value) if value.isdecimal() and len(value) < 16 else float(value)
    return value.lower() if key == "shape" else value
