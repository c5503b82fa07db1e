"""What the tables and figures read from a sweep's fusion rows and side tables."""

from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.storage.ranking import Row, mean
from sweep.storage.sql import identifiers, in_case, literal
from sweep.storage.stored import Stored


def simplex_rows(
    stored: Stored, case_name: str, fusion: Row, repeat: int | None = None
) -> list[Row]:
    """The metrics in each part, at every weight, of a fusion's members and norm.

    They are those of one repeat, or by default the means of all.
    """
    weights = WEIGHT_NAMES[: len(stored.record.members)]
    same = [f"{c} = {literal(fusion[c])}" for c in ("norm", *(f"{w}_config_id" for w in weights))]
    same += [] if repeat is None else [f"repeat = {repeat}"]
    return stored.database.rows(f"""
        SELECT part, {identifiers(weights)}, {_means(stored)}
        FROM fusion WHERE {in_case(stored.record.case_named(case_name))} AND {" AND ".join(same)}
        GROUP BY ALL ORDER BY ALL
    """)


def rates_in_each_case(stored: Stored, row: Row) -> dict[tuple[str, int | None], Row]:
    """The mean rates on eval of a ranking's row, by probe set and enrolment size."""
    rows = stored.database.rows(f"""
        SELECT probe_set, enrol, {_means(stored)} FROM {"fusion" if "norm" in row else "single"}
        WHERE part = {literal(stored.record.parts[-1])} AND config_id = {literal(row["config_id"])}
        GROUP BY ALL
    """)
    return {(own["probe_set"], own["enrol"]): own for own in rows}


def selection_rows(stored: Stored) -> list[Row]:
    """Forward selection's steps in the first repeat, one selection after another."""
    if not stored.folder.exists("selection.parquet"):
        return []
    return stored.database.rows("""
        SELECT * EXCLUDE (step, component, criterion), step, component, criterion
        FROM selection WHERE repeat = 0 ORDER BY ALL
    """)


def role_counts(stored: Stored) -> list[Row]:
    """The images and subjects in each role of the first repeat. Score files have no roles."""
    if not stored.folder.exists("roles.parquet"):
        return []
    sets = ", ".join(map(literal, stored.record.probe_sets))
    return stored.database.rows(f"""
        SELECT enrol, role, probe_set, part, count(*) AS images, count(DISTINCT subject) AS subjects
        FROM roles WHERE repeat = 0 GROUP BY enrol, role, probe_set, part
        ORDER BY enrol, list_position(['train', 'gallery', 'cohort', 'probe', 'unused'], role),
            list_position([{sets}], probe_set), part
    """)


def _means(stored: Stored) -> str:
    return ", ".join(f"{mean(rate)} AS {rate}" for rate in stored.record.measures.rates)
