"""A careful NumPy script for a long pair list: read it, score it and run the sorted loop.

Each system's scores come from one float32 product of all its embeddings, which is far faster than
a dot product for each pair.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.benchmarks.peers import sorted_loop

Classes = tuple[list[np.ndarray], list[np.ndarray]]  # each system's genuine, then impostor scores


def score_parts(
    pair_list: Path, systems: Sequence[Path], held_out: Collection[str]
) -> dict[tuple[str, str], Classes]:
    """For each norm and part. A pair is eval if either of its images is held out."""
    names = ["first", "second", "label"]
    kinds = dict(zip(names, ["category", "category", "int8"], strict=True))
    table = pd.read_csv(pair_list, sep=" ", names=names, dtype=kinds)
    paths = pd.Index(np.load(systems[0])["paths"])
    first, second = (
        paths.get_indexer(table[side].cat.categories)[table[side].cat.codes] for side in names[:2]
    )
    is_held, genuine = paths.isin(held_out), table.label.to_numpy() == 1
    in_eval, cells = is_held[first] | is_held[second], first * len(paths) + second
    wanted = {
        part: (cells[chosen & genuine], cells[chosen & ~genuine])
        for part, chosen in (("dev", ~in_eval), ("eval", in_eval))
    }
    found = {(norm, part): ([], []) for norm in ("none", "zscore") for part in wanted}
    for system in systems:
        unit = np.load(system)["embeddings"]
        unit /= np.linalg.norm(unit, axis=1, keepdims=True)
        cosines = (unit @ unit.T).ravel()
        scores = {p: [cosines[c].astype(np.float64) for c in both] for p, both in wanted.items()}
        del cosines
        on_dev = np.concatenate(scores["dev"])
        mean, spread = on_dev.mean(), on_dev.std()
        for part, both in scores.items():
            for kind, own in enumerate(both):
                found["none", part][kind].append(own)
                found["zscore", part][kind].append((own - mean) / spread)
    return found


def eers(parts: dict[tuple[str, str], Classes], weights: np.ndarray) -> dict[tuple, np.ndarray]:
    """For each norm and part, the EER under each row of weights."""
    return {key: sorted_loop.search(*classes, weights)[:, 0] for key, classes in parts.items()}
