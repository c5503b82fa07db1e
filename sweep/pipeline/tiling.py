"""How large a fusion task is. This depends on the grid alone, never on the number of cores."""

from math import ceil, prod

from sweep.storage.blocks import Block
from sweep.storage.rows import member_axes

ENOUGH_TASKS = 2000  # at least two for each of 1,000 cores; more would only burden the driver
SHORTEST_TASK_SECONDS = 0.6
SECONDS_PER_SCORE = 6e-9  # to normalise it and make its rough copy
MOST_ROWS = 1_000_000
MOST_WEIGHTS = 1400
MOST_SCORE_BYTES = 2**28


def tile_limits(block: Block, n_trials: int, total_rows: int) -> dict[str, int]:
    """The most labels along each axis, for a block of one repeat and probe set.

    Tiles are near to cubes, in which the most fusions share the work on the simplex's edges.
    """
    seconds_per_row = seconds_per_fusion_row(n_trials, len(block.axes["part"]))
    rows = min(max(SHORTEST_TASK_SECONDS / seconds_per_row, total_rows / ENOUGH_TASKS), MOST_ROWS)
    members = {name: len(block.axes[name]) for name in member_axes(block)}
    weights = min(len(block.axes["weights"]), MOST_WEIGHTS)
    rows_per_combination = weights * len(block.axes["part"]) * len(block.axes["norm"])
    while members[longest := max(members, key=members.__getitem__)] > 1 and (
        prod(members.values()) * rows_per_combination > rows
        or task_bytes(sum(members.values()), n_trials) > MOST_SCORE_BYTES
    ):
        members[longest] = min(members[longest] - 1, ceil(members[longest] * 0.9))
    # Norms share no work, so where one combination takes long, each has a task of its own.
    preparing = SECONDS_PER_SCORE * len(members) * n_trials * len(block.axes["norm"])
    is_long = preparing + rows_per_combination * seconds_per_row > 2 * SHORTEST_TASK_SECONDS
    norms = 1 if is_long else len(block.axes["norm"])
    return members | {"weights": weights, "norm": norms}


def seconds_per_fusion_row(n_trials: int, n_parts: int) -> float:
    """Roughly, on one core."""
    return 1e-6 + 2.5e-11 * n_trials / n_parts


def task_bytes(n_members: int, n_trials: int) -> int:
    """A normalised and a rough copy of each member's scores, and the kernel's scratch space."""
    return (12 * n_members + 16) * n_trials
