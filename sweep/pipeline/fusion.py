"""The stage that measures one tile of the fusions."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from sweep.arrays import Floats
from sweep.metrics.names import Measures
from sweep.metrics.norms import fit_norm, normalise
from sweep.metrics.search import search
from sweep.metrics.trials import Part
from sweep.storage.blocks import Block
from sweep.storage.configs import Config
from sweep.storage.rows import block_weights, empty_columns, encode_block, fill_columns, member_axes


def fusion_rows(
    block: Block,
    configs: Mapping[str, Config],
    measures: Measures,
    parts: Sequence[Part],
    scored: Mapping[Config, Mapping[Config, Floats]],
) -> pa.Buffer:
    """The file of a block of one repeat and probe set. `parts` start with dev."""
    choices = [[configs[label] for label in block.axes[name]] for name in member_axes(block)]
    members = [scored[config][config] for own in choices for config in own]
    measured, weights = empty_columns(block, measures), block_weights(block)
    norms = [
        [fit_norm(norm, vector[parts[0].span]) for vector in members] for norm in block.axes["norm"]
    ]
    for number, part in enumerate(parts):
        scores = np.empty((len(members), part.n_genuine + part.n_impostor))
        for index, fitted in enumerate(norms):
            for vector, norm, row in zip(members, fitted, scores, strict=True):
                normalise(vector[part.span], norm, out=row)
            found = search(scores, list(map(len, choices)), weights, part, measures)
            fill_columns(measured, (0, number, index), part, found)
    return encode_block(block, configs, measured)
