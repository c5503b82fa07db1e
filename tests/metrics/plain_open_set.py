"""Open-set rates straight from their definitions, on a matrix of probes x subjects."""

import numpy as np


def plain_open_set(matrix, subjects, threshold):
    """The FPIR and the FNIR at a threshold, or at each of several."""
    mated, threshold = subjects < matrix.shape[1], np.asarray(threshold)[..., None]
    own = matrix[mated, subjects[mated]]
    alone = (matrix[mated] >= own[:, None]).sum(axis=1) == 1
    alarms = matrix[~mated].max(axis=1) >= threshold
    return alarms.mean(axis=-1), ((own < threshold) | ~alone).mean(axis=-1)


def plain_fnir(matrix, subjects, target):
    if (subjects >= matrix.shape[1]).sum() * target < 1:
        return np.nan
    fpir, fnir = plain_open_set(matrix, subjects, np.append(matrix.max(axis=1), np.inf))
    return fnir[fpir <= target].min()
