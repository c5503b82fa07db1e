"""Scores as files spell them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.arrays import Flags, Floats
from sweep.errors import SweepError

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
_ABSENT = r"(?i)^(|na|n/a|#n/a|null|none)$"
_MAY_BE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_MINUS = "\N{MINUS SIGN}"


def is_number(text: str) -> bool:
    """With either decimal mark. NaN counts."""
    return bool(re.match(_NUMBER, text.replace(_MINUS, "-").replace(",", ".")))


def is_absent(text: str) -> bool:
    return bool(re.match(_ABSENT, text))


def read_numbers(column: pa.ChunkedArray, source: str) -> tuple[Floats, Flags]:
    """The scores, with infinity for text that is no number; and which cells hold no score.

    Those are NaN among the scores, as is NaN itself.
    """
    try:
        numbers = column.cast(pa.float64(), safe=False)
        absent = _flags(pc.is_null(numbers))
    except pa.ArrowException:
        if column.type not in (pa.string(), pa.large_string()):
            raise SweepError(f"The scores in {source} are {column.type}. Save numbers.") from None
        texts = _with_points(pc.replace_substring(column, _MINUS, "-"), source)
        numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None)
        numbers = numbers.cast(pa.float64())
        absent = _flags(pc.or_kleene(pc.is_null(texts), pc.match_substring_regex(texts, _ABSENT)))
    if not numbers.null_count:
        return np.asarray(np.from_dlpack(numbers.combine_chunks()), np.float64), absent
    is_text = _flags(pc.is_null(numbers)) & ~absent
    return np.where(is_text, np.inf, numbers.to_numpy()), absent


def _with_points(texts: pa.ChunkedArray, source: str) -> pa.ChunkedArray:
    with_comma = texts.filter(pc.match_substring(texts, ","))
    if not len(with_comma):
        return texts
    has_points = pc.any(pc.match_substring(texts, ".")).as_py()
    if has_points or pc.all(pc.match_substring_regex(with_comma, _MAY_BE_THOUSANDS)).as_py():
        raise SweepError(
            f"In the score '{with_comma[0]}' of {source}, the comma may mark decimals or "
            "thousands. Write every score with a decimal point and no thousands marks."
        )
    return pc.replace_substring(texts, ",", ".")


def _flags(column: pa.ChunkedArray) -> Flags:
    return np.from_dlpack(column.cast(pa.uint8()).combine_chunks()).astype(bool)
