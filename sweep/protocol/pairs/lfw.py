"""The pair lists of Labeled Faces in the Wild.

A genuine pair is 'name i j' and an impostor pair 'name i other j'. The first line gives the
number of folds, if there are any, and the number of pairs of each kind in a fold.
"""

import re
from pathlib import Path

import numpy as np

from sweep.datasets.files import read_text
from sweep.errors import SweepError
from sweep.protocol.pairs.pair_list import PairList
from sweep.scores.labels import is_label

_NUMBER = re.compile(r"[0-9]{1,9}")


def is_lfw(start: str) -> bool:
    """Whether most of a file's first lines have this layout."""
    rows = [words for _, words in _rows(start)][:20]
    pairs = [words for words in rows if _images(words)]
    if not any(map(_is_count, rows)):  # then 'label i j' and 'i j label' are other layouts
        pairs = [w for w in pairs if not is_label(w[0]) and not _NUMBER.fullmatch(w[0])]
    return 2 * len(pairs) > len(rows)


def read_lfw(file: Path) -> PairList:
    names: dict[str, int] = {}
    counts: list[int] = []
    pairs, genuine = [], []
    for line, words in _rows(read_text(file)):
        if images := _images(words):
            pairs.append([names.setdefault(image, len(names)) for image in images])
            genuine.append(len(words) == 3)
        elif not (pairs or counts) and _is_count(words):
            counts = [int(word) for word in words]
        elif pairs or counts or any(map(_NUMBER.fullmatch, words)):  # else a title or a header
            raise SweepError(
                f"Cannot read line {line} of {file}: {' '.join(words)[:200]!r}. In LFW's layout a "
                "pair is 'name 1 2' or 'name 1 other_name 2'."
            )
    folds = counts[0] if len(counts) == 2 else 1
    if counts and len(pairs) != (promised := folds * 2 * counts[-1]):
        raise SweepError(
            f"The first line of {file} promises {promised:,} pairs, but {len(pairs):,} follow. "
            "Get the whole file, or correct or delete that line."
        )
    listed = file, list(names), np.array(pairs, np.int32), np.array(genuine)
    if folds == 1:
        return PairList(*listed)
    fold = np.arange(folds, dtype=np.int32).repeat(2 * counts[-1])
    return PairList(*listed, [str(number + 1) for number in range(folds)], fold)


def _rows(text: str) -> list[tuple[int, list[str]]]:
    """The words of each line, with its number. Names hold no separator, so any will do."""
    rows = enumerate((re.findall(r'[^\s,;|"\x1a]+', line) for line in text.splitlines()), 1)
    return [(line, words) for line, words in rows if words and not words[0].startswith("#")]


def _is_count(words: list[str]) -> bool:
    return len(words) <= 2 and all(map(_NUMBER.fullmatch, words))


def _images(words: list[str]) -> list[str]:
    """The two images of a line, or none if it is no pair."""
    if len(words) == 3:
        words = [words[0], words[1], words[0], words[2]]
    if len(words) != 4 or not all(map(_NUMBER.fullmatch, words[1::2])):
        return []
    return [f"{name}_{int(number):04}" for name, number in (words[:2], words[2:])]
