"""What the report calls things."""

import re

from sweep.methods import METHODS
from sweep.metrics.names import metric_title

WEIGHT_LETTERS = "αβγδεζηθικλμ"


def method_label(method: str) -> str:
    """Built-in methods as the papers write them; users' own as they were typed."""
    is_acronym = method in METHODS and METHODS[method].learns
    return method.upper().replace("_", "-") if is_acronym else method


def metric_label(metric: str) -> str:
    title = metric_title(metric)
    return title[0].upper() + title[1:]


def printable(text: str) -> str:
    """Neither SVG nor LaTeX can hold control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def file_name(kind: str, place: int, name: str) -> str:
    """A name that any file system and LaTeX accept. The number keeps similar names apart."""
    return "-".join([kind, str(place + 1), *re.findall("[a-z0-9]+", name.lower()[:40])])
