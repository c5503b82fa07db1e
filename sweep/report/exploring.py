"""What the explorer reads from a sweep's rows."""

from collections.abc import Callable

from sweep.arrays import Flags
from sweep.storage.configs import CONFIG_COLUMNS, Config, System
from sweep.storage.ranking import Columns, Row
from sweep.storage.sql import in_case, literal
from sweep.storage.stored import Stored


def member_choices(stored: Stored, probe_set: str, weight: str) -> list[Config]:
    """The configurations that were fused under one of the weights."""
    rows = stored.database.rows(f"""
        SELECT DISTINCT {", ".join(CONFIG_COLUMNS)} FROM single WHERE config_id IN (
            SELECT DISTINCT {weight}_config_id FROM fusion
            WHERE {in_case(stored.record.case_named(probe_set))} AND {weight} = 1
        )
        ORDER BY matcher, strategy, dim, config_id
    """)
    return [Config.of(row) for row in rows]


def best_fusions(
    stored: Stored, probe_set: str, metric: str, keep: Callable[[Columns], Flags], most: int
) -> list[Row]:
    """The best fusions of those that `keep` flags, with the metric's percentage in each part."""
    if not (
        best := stored.ranking(stored.record.case_named(probe_set), metric).fusions(most, keep)
    ):
        return []
    ids = ", ".join(literal(row["config_id"]) for row in best)
    means = stored.database.rows(f"""
        SELECT config_id, part, round(100 * avg({metric}), 2) AS value FROM fusion
        WHERE {in_case(stored.record.case_named(probe_set))} AND config_id IN ({ids}) GROUP BY ALL
    """)
    values = {(row["config_id"], row["part"]): row["value"] for row in means}
    return [
        {"fusion": System.of(row).title()}
        | {f"{part} (%)": values[row["config_id"], part] for part in stored.record.parts}
        | {"config_id": row["config_id"]}
        for row in best
    ]
