"""Users' SQL expressions, evaluated over a table of images with no access to anything else."""

import re
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from sweep.datasets.arrow import arrow_array
from sweep.datasets.files import composed
from sweep.errors import SweepError

if TYPE_CHECKING:
    import duckdb

_ROW = "__row"
_DOUBT = b"doubt"
_TEXT = re.compile(r"'[^']*'")


@cache
def _database() -> "duckdb.DuckDBPyConnection":
    import duckdb

    return duckdb.connect(
        config={
            "enable_external_access": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "threads": 1,
            "lock_configuration": True,
        }
    )


def field(name: str, arrow_type: pa.DataType, doubt: str | None) -> pa.Field:
    """A column, with any doubt about its type for the expressions that use it.

    Text in doubt is refused, as it would compare wrongly. For numbers, the doubt explains errors.
    """
    return pa.field(name, arrow_type, metadata={_DOUBT: doubt} if doubt else None)


def evaluate(table: pa.Table, expression: str, what: str) -> pa.Array:
    """The expression's value for each row. `what` is its key in the experiment file."""
    import duckdb

    expression = _TEXT.sub(lambda text: composed(text[0]), expression)  # accents as in the table
    if any(column.type == pa.string() for column in _in_doubt(table, expression)):
        raise _refusal(table, expression, what, "it uses a column that could not be read.")
    numbered = table.append_column(_ROW, arrow_array(range(len(table))))
    try:
        duckdb.SQLExpression(expression)  # syntax errors, in the user's own words
        # In brackets a stray last word is an error and not an alias.
        parsed = duckdb.SQLExpression(f"({expression}\n)")
        with _database().cursor() as cursor:
            cursor.sql("select setseed(0)").fetchall()  # so random() is the same in every run
            # A stream spares the import of pandas; the row number undoes a window's reordering.
            rows = cursor.from_arrow(numbered.__arrow_c_stream__())
            values = rows.select(parsed.alias("value"), duckdb.ColumnExpression(_ROW)).order(_ROW)
            if values.types[0].id == "decimal":
                values = values.select(f"value::double as value, {_ROW}")
            result = values.to_arrow_table()
    except (duckdb.Error, UnicodeError, TypeError) as error:
        raise _refusal(table, expression, what, _cause(error, expression)) from None
    if result.shape != (len(table), 2):
        raise _refusal(table, expression, what, "it must give one value for each image.")
    return result.column(0).combine_chunks()


def holds(table: pa.Table, condition: str, what: str) -> np.ndarray:
    """Which rows meet the condition. NULL counts as false."""
    values = evaluate(table, condition, what)
    if not pa.types.is_boolean(values.type):
        cause = f"it gives {_kind(values.type)}, not true or false. Compare it with something."
        raise _refusal(table, condition, what, cause)
    return np.array([value is True for value in values.to_pylist()], dtype=bool)


def _in_doubt(table: pa.Table, expression: str) -> list[pa.Field]:
    words = re.findall(r"\w+", _TEXT.sub(" ", expression.lower()))
    return [each for each in table.schema if each.name in words and _DOUBT in (each.metadata or {})]


def _cause(error: Exception, expression: str) -> str:
    cause = re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0]).rstrip(".!") + "."
    if _ROW in cause:
        return "it must give one value for each image. Follow an aggregate with 'over (...)'."
    if "not found" in cause or "syntax error" in cause or not expression.isascii():
        cause += " Text goes in 'single quotes', and a column named like an SQL word in \"double\"."
    return cause


def _kind(arrow_type: pa.DataType) -> str:
    if pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type):
        return "number"
    return {pa.string(): "text", pa.date32(): "date"}.get(arrow_type, str(arrow_type))


def _refusal(table: pa.Table, expression: str, what: str, cause: str) -> SweepError:
    columns = ", ".join(f"{each.name} ({_kind(each.type)})" for each in table.schema)
    cause += "".join(f"\n{each.metadata[_DOUBT].decode()}" for each in _in_doubt(table, expression))
    return SweepError(f'Cannot use {what} = "{expression}": {cause}\nThe columns are: {columns}.')
