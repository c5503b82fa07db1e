"""The values of a user's parameters."""

from typing import Any


def is_plain(value: Any) -> bool:
    """Whether a parameter's value can stand in the `params` column."""
    return isinstance(value, str | int | float | None)
