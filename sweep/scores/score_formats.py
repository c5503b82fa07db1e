"""The formats of score files (bob's two, pyeer's and Parquet), and writing them."""

from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from sweep.console import notice
from sweep.errors import SweepError

ScoreFormat = Literal["bob", "bob4", "pyeer", "parquet"]

# Each column's headings, in order of preference. The first is the one in bob's CSV.
HEADINGS = {
    "probe_key": ("probe_key", "probe_template_id", "probe_reference_id", "test_label", "key"),
    "probe_subject": ("probe_subject_id", "probe_subject", "real_id"),
    "claimed_subject": ("bio_ref_subject_id", "claimed_subject", "claimed_id"),
    "score": ("score",),
}
TEMPLATE_HEADINGS = ("bio_ref_template_id", "bio_ref_reference_id", "reference_key", "model_label")
FOUR_COLUMNS = ("claimed_subject", "probe_subject", "probe_key", "score")

_BOB_HEADING = {name: headings[0] for name, headings in HEADINGS.items()}
_BOB_HEADING["reference_key"] = TEMPLATE_HEADINGS[0]
_FORMAT_OF: dict[str, ScoreFormat] = {".csv": "bob", ".parquet": "parquet", ".pq": "parquet"}
_COMPRESSED = (".gz", ".bz2", ".zst", ".lz4")  # those that Arrow's streams tell from a name
_NOT_WRITTEN = (
    *(".zip", ".tar", ".tgz", ".xz", ".7z", ".tsv", ".xls", ".xlsx", ".json"),
    *(".npy", ".npz", ".mat", ".h5", ".hdf5", ".pkl", ".feather"),
)


def write_scores(table: pa.Table, path: Path, format: ScoreFormat | None = None) -> list[Path]:
    """Write a table with the columns of HEADINGS, so that every score reads back exactly.

    Trials without subjects have `genuine` instead, and as text become lines of label and score.
    Without that too, they become lines of their keys and score.
    The name gives the compression, and the format unless that is given. Returns the files:
    pyeer gets two, named after `path`, *-genuine.txt and *-impostor.txt.
    """
    format = _format_for(path, format)
    has_subjects = "probe_subject" in table.column_names
    wanted = [*HEADINGS, "reference_key", *([] if has_subjects else ["genuine"])]
    table = table.select([name for name in wanted if name in table.column_names])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if format == "pyeer":
            return _write_pyeer(table, path)
        if format == "bob4" and "genuine" in table.column_names:
            _write_two_columns(table, path)
        elif format == "bob4":
            order = FOUR_COLUMNS if has_subjects else ("probe_key", "reference_key", "score")
            _write_columns(table.select([n for n in order if n in table.column_names]), path)
        elif format == "bob":
            with pa.output_stream(path) as stream:
                headings = [_BOB_HEADING.get(name, name) for name in table.column_names]
                options = arrow_csv.WriteOptions(quoting_header="none")
                arrow_csv.write_csv(table.rename_columns(headings), stream, options)
        else:
            pq.write_table(table, path)
    except OSError as error:
        raise SweepError(f"Cannot write {path}: {error}. Choose another place.") from None
    return [path]


def _format_for(path: Path, asked: ScoreFormat | None) -> ScoreFormat:
    """bob reads a file as CSV if .csv is among its suffixes, and any other as columns."""
    suffixes = [suffix.lower() for suffix in path.suffixes]
    named = next((_FORMAT_OF[each] for each in reversed(suffixes) if each in _FORMAT_OF), None)
    format = asked or named or "bob4"
    if unknown := [suffix for suffix in suffixes if suffix in _NOT_WRITTEN]:
        raise SweepError(
            f"Scores are not written as {unknown[0]}. End the name in .csv, .csv.gz or .parquet, "
            "or in .txt for bob's four columns."
        )
    if path.suffix in _COMPRESSED and format in ("parquet", "pyeer"):
        raise SweepError(f"{format} cannot be read from a {path.suffix} file. Drop that ending.")
    if named not in (None, format) and format != "pyeer":  # pyeer's files get their own endings
        raise SweepError(
            f"Other programs would read {path.name} as the format {named}, not {format}. Change "
            "the name, or give no format."
        )
    if format == "bob" and ".csv" not in path.suffixes:
        notice(f"{path.name} is CSV, which bob reads only under a name that ends in .csv")
    elif format == "bob4" and not asked:
        notice(f"{path.name} gets bob's columns of text. For CSV, end the name in .csv")
    return format


def _write_pyeer(table: pa.Table, path: Path) -> list[Path]:
    if "genuine" in table.column_names:
        genuine = table["genuine"]
    else:
        genuine = pc.equal(table["probe_subject"], table["claimed_subject"])
    files = [path.with_name(f"{path.stem}-{kind}.txt") for kind in ("genuine", "impostor")]
    for file, chosen in zip(files, (genuine, pc.invert(genuine)), strict=True):
        options = arrow_csv.WriteOptions(include_header=False)
        arrow_csv.write_csv(table.select(["score"]).filter(chosen), file, options)
    return files


def _write_two_columns(table: pa.Table, path: Path) -> None:
    lines = pa.table({"label": pc.if_else(table["genuine"], 1, -1), "score": table["score"]})
    with pa.output_stream(path) as stream:
        options = arrow_csv.WriteOptions(include_header=False, delimiter=" ")
        arrow_csv.write_csv(lines, stream, options)


def _write_columns(table: pa.Table, path: Path) -> None:
    """Names and then the score, separated by spaces."""
    for place, column in enumerate(table.column_names[:-1]):
        for name in table[column].unique().to_pylist():
            if name.split() != [name] or (place == 0 and name.startswith("#")):
                raise SweepError(
                    f"bob's four-column text cannot hold the name '{name}': spaces separate its "
                    "columns and # starts a comment. Use the format bob or parquet."
                )
    with pa.output_stream(path) as stream:
        for batch in table.to_batches(100_000):
            rows = zip(*batch.to_pydict().values(), strict=True)
            lines = (" ".join(map(str, row)) + "\n" for row in rows)
            stream.write("".join(lines).encode())
