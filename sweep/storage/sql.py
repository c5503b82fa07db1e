"""Values as SQL. (DuckDB imports pandas to bind a parameter, which triples a short query.)"""

from collections.abc import Iterable

from sweep.protocol.scenario import Case


def literal(value: str | float | None) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return f"'{value!r}'::DOUBLE" if isinstance(value, float) else str(int(value))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def identifiers(names: Iterable[str]) -> str:
    """A list of columns. They are quoted, as DuckDB reserves the weight `lambda`."""
    return ", ".join(map(identifier, names))


def literals(values: Iterable[str | float]) -> str:
    """A list for `IN`."""
    return f"({', '.join(map(literal, values)) or 'NULL'})"


def in_case(case: Case) -> str:
    """The condition that a row belongs to a case."""
    size = "enrol IS NULL" if case.enrol is None else f"enrol = {case.enrol}"
    return f"(probe_set = {literal(case.probe_set)} AND {size})"
