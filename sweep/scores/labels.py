"""The words by which files mark a trial as genuine or impostor."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sweep.arrays import Flags
from sweep.errors import SweepError, some

# The genuine word, then the impostor word.
LABELS = (
    ("1", "0"),
    ("1", "-1"),
    ("yes", "no"),
    ("true", "false"),
    ("target", "nontarget"),
    ("genuine", "impostor"),
    ("same", "different"),
)
_RESPELT = {"non-target": "nontarget", "imposter": "impostor"}


def is_label(written: str) -> bool:
    word = _word(written)
    return any(word in pair for pair in LABELS)


def genuine_flags(labels: Sequence[str], codes: np.ndarray, file: Path) -> Flags:
    """Which trials are genuine. `codes` gives each trial's position among the distinct `labels`."""
    words = np.array([_word(label) for label in labels], str)
    counts = np.bincount(codes, minlength=len(labels))
    pair = max(LABELS, key=lambda pair: counts[np.isin(words, pair)].sum())
    if len(others := np.flatnonzero((counts > 0) & ~np.isin(words, pair))):
        named = (
            f"{labels[at]!r} (first in trial {np.argmax(codes == at) + 1:,})" for at in others[:3]
        )
        raise SweepError(
            f"{file} has the label {some(named)}{' and others' if len(others) > 3 else ''}. Use "
            f"one pair of labels throughout, of: {', '.join(map('/'.join, LABELS))}."
        )
    return (words == pair[0])[codes]


def _word(written: str) -> str:
    word = written.strip().lower().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?[01]([.,]0*)?(e[+-]?0+)?", word):  # as 1.0, +1 or 1E+00
        return str(int(float(word.replace(",", "."))))
    return _RESPELT.get(word, word)
