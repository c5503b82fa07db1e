"""Columns of text as the numbers, dates or booleans that they spell."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sweep.datasets.dates import names_dates, read_dates
from sweep.datasets.problems import Fault
from sweep.errors import some

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?")

_BOOLEANS = {"true": True, "false": False}
_INTEGER = re.compile(r"[+-]?\d{1,18}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?", re.IGNORECASE)


_SPELLINGS = {".": _spelling(".", ", '"), ",": _spelling(",", ". '")}


def number(text: str, decimal: str) -> float | None:
    """The finite number that a text spells with this decimal mark, if any."""
    text = _plain_signs(text)
    if not _SPELLINGS[decimal].fullmatch(text):
        return None
    value = float(re.sub(rf"[^\deE+\-{decimal}]", "", text).replace(",", "."))
    return value if math.isfinite(value) else None


def typed(name: str, texts: Sequence[str], date_order: str | None = None) -> list[Any]:
    """A column's values, in the one type that all its cells spell. Empty cells become None."""
    present = [text for text in dict.fromkeys(texts) if text.lower() not in MISSING]
    values: Mapping[str, Any] | None = (
        read_dates(present, date_order, expected=names_dates(name))
        or _booleans(present)
        or _numbers(present)
    )
    if not values:
        return [text or None for text in texts]  # among words, NA and none are words
    return [values.get(text) for text in texts]


def _plain_signs(text: str) -> str:
    return re.sub(r"\s", " ", text.replace("\N{MINUS SIGN}", "-"))


def _booleans(texts: Collection[str]) -> dict[str, bool] | None:
    if all(text.lower() in _BOOLEANS for text in texts):
        return {text: _BOOLEANS[text.lower()] for text in texts}
    return None


def _numbers(texts: Collection[str]) -> Mapping[str, float | None] | None:
    if all(_INTEGER.fullmatch(_plain_signs(text)) for text in texts):
        return {text: int(_plain_signs(text)) for text in texts}
    if any(text.isdigit() and len(text) > 18 for text in texts):
        return None  # serial numbers, which floats would merge
    marks = [mark for mark in ".," if all(number(text, mark) is not None for text in texts)]
    unsure = [text for text in texts if "," in text and _GROUPED.fullmatch(text)]
    if len(marks) == 2 and unsure:
        remedy = "A comma may mark decimals or thousands. Write 1.234 or 1234."
        raise Fault("Ambiguous numbers", remedy, some(unsure, 3))
    if not marks and all(number(t, ".") is not None or number(t, ",") is not None for t in texts):
        examples = [next(text for text in texts if number(text, mark) is None) for mark in ".,"]
        remedy = "Use one decimal mark in a column."
        raise Fault("Numbers with different decimal marks", remedy, " and ".join(examples))
    return {text: number(text, marks[0]) for text in texts} if marks else None
