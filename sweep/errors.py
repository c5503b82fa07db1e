"""The one exception that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class SweepError(Exception):
    """A problem that the user can put right. The message gives the cause and the remedy."""


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers the nearest of the known words, or `otherwise`, or lists them."""
    choices = list(known)
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return otherwise or f"Choose from: {', '.join(choices)}."


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few items, for a message that must stay short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
