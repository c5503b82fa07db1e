"""Dates as people and spreadsheets spell them."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date

from sweep.datasets.problems import Fault
from sweep.errors import some

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_ORDERS = ("dmy", "mdy", "ymd")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_TIME = re.compile(r"[t ,]\s?\d\d?:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m)?\s?(z|utc|[+-]\d\d(:?\d\d)?)?$")
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(rf"{_PART}[-/.,:_ ]{{1,2}}{_PART}[-/.,:_ ]{{1,2}}{_PART}\.?")
_DOTTED = re.compile(r"\d\d?\.\d\d?\.\d\d?")
_COMPACT = (
    re.compile(r"((?:19|20)\d\d)([01]\d)(\d\d)"),
    re.compile(r"(\d\d)(\d\d)(\d\d(?:\d\d)?)"),
    re.compile(r"(\d\d?)([a-z]{3})(\d\d(?:\d\d)?)"),
)
_SPREADSHEET_DAYS = (20_000, 60_000)  # 1954 to 2064


def read_dates(texts: Collection[str], order: str | None, expected: bool) -> dict[str, date] | None:
    """The date of each text of one column, or None if it is not a column of dates.

    Dates are `expected` where the column's name says so; then 930831 counts as one.
    """
    dotted = all(map(_DOTTED.fullmatch, texts))
    if dotted and not (expected or order) and any(len(text) < len("31.01.24") for text in texts):
        return None  # version numbers, such as 1.2.10
    readings: dict[str, dict[str, date]] = {}
    for text in texts:
        readings[text] = _readings(text, expected)
        if not readings[text] and not expected:
            return None
    if not any(readings.values()):
        return None
    if wrong := [text for text, found in readings.items() if not found]:
        raise Fault("Cells that are not dates", "Write them like 2024-01-31.", some(wrong))
    fitting = [
        each
        for each in ([order] if order else _ORDERS)
        if all(each in found for found in readings.values())
    ]
    if not fitting:
        unsure = [text for text, found in readings.items() if len(found) < len(_ORDERS)]
        # One example for each set of orders that some date allows.
        examples = {tuple(readings[text]): text for text in unsure if order not in readings[text]}
        cause = f"Dates that do not all fit {f'the order {order}' if order else 'one order'}"
        raise Fault(cause, "Write them like 2024-01-31.", some(examples.values()))
    unsure = [t for t, found in readings.items() if len({found[each] for each in fitting}) > 1]
    if unsure:
        choices = " or ".join(f'"{each}"' for each in fitting)
        remedy = f"Set data.date_order to {choices}, or write them like 2024-01-31."
        raise Fault("Ambiguous dates", remedy, some(unsure, 3))
    return {text: found[fitting[0]] for text, found in readings.items()}


def names_dates(column: str) -> bool:
    return "date" in column.split("_")


def are_day_numbers(values: Collection[object]) -> bool:
    """Whether these could be dates that a spreadsheet saved as its count of days."""
    first, last = _SPREADSHEET_DAYS
    present = [value for value in values if value is not None]
    return bool(present) and all(isinstance(v, int | float) and first < v < last for v in present)


def _readings(text: str, compact: bool) -> dict[str, date]:
    """The date that a text means under each order of day, month and year that it allows."""
    text = _TIME.sub("", _WEEKDAY.sub("", text[:80].lower())).rstrip(", ")
    matches = (form.fullmatch(text) for form in (_DATE, *(_COMPACT if compact else ())))
    if not (match := next(filter(None, matches), None)):
        return {}
    found = {}
    for order in _ORDERS:
        with suppress(ValueError):
            found[order] = _date(**dict(zip(order, match.groups(), strict=True)))
    first, second, third = match.groups()
    if len(first) == 4 and first.isdigit():
        plain = "ymd"
    elif first.isalpha():
        plain = "mdy"
    elif second.isalpha() or (len(third) == 4 and "." in text):
        plain = "dmy"
    else:
        return found
    # Spellings that everyone reads alike hold under any order.
    return dict.fromkeys(_ORDERS, found[plain]) if plain in found else {}


def _date(d: str, m: str, y: str) -> date:
    if len(y) not in (2, 4) or len(d) > 2:
        raise ValueError("not a year or not a day")
    year = int(y)
    if len(y) == 2:
        year += 1900 if year >= 69 else 2000  # as in POSIX
    month = [name.startswith(m) for name in _MONTHS].index(True) + 1 if m.isalpha() else int(m)
    return date(year, month, int(d))
