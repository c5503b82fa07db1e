"""The tables that papers print: verification, identification, and enrolment sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from sweep.metrics.names import metric_title
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.report import wording
from sweep.report.names import WEIGHT_LETTERS, file_name, method_label, metric_label
from sweep.report.singles import Singles, Variant
from sweep.report.table import Cell, Column, Table, text_column
from sweep.report.winner_tables import winner_label
from sweep.storage.configs import Config
from sweep.storage.ranking import Row
from sweep.storage.summary import Winner, format_estimate, percent

STRATEGY_HEADINGS = {"concat": "Conc.", "mean": "Arith.", "weighted": "Weigh."}
PAPERS_FEATURES = 20, 50
COUNTS_FEATURES = "pca", "pca_fs", "lda"  # the others' dimensions count columns, or a side


def verification_table(singles: Singles) -> Table:
    """Table 1 of Rodríguez-Aragón et al.: each variant's EER and dimension, then the fusion's."""
    answer = singles.answer
    best = [singles.best(name, Variant.of) for name in answer.probe_sets]
    columns = []
    for _, grouped in groupby(singles.variants, lambda v: (v.method, v.matcher)):
        variants = list(grouped)
        for variant in variants:
            cells = [_cell(singles, rows.get(variant), "eer", Variant._fields) for rows in best]
            if len(variants) == 1 and variant.strategy in ("concat", None):
                columns.append(Column(singles.label(variant), cells))
            else:
                heading = STRATEGY_HEADINGS[variant.strategy or "concat"]
                columns.append(Column(heading, cells, singles.label(variant)))
    records = [rows[variant] for rows in best for variant in singles.variants if variant in rows]
    caption = (
        f"EER (%) of each method's winner by {metric_title(answer.select)}, with its dimension "
        "and other swept settings in brackets"
    )
    fusions = [
        next((winner for winner in outcome.winners if winner.kind == "fusion"), None)
        for outcome in answer.probe_sets.values()
    ]
    if any(fusions):
        columns += _fusion_columns(singles, fusions)
        records += [
            case._asdict()
            | {"part": answer.parts[-1], "method": "fusion"}
            | {rate: winner.metrics[rate] for rate in singles.record.measures.rates}
            | winner.config
            for case, winner in zip(singles.record.cases, fusions, strict=True)
            if winner
        ]
        caption += (
            ", and of the winning fusion, with its norm and its members' weights and settings"
        )
    labels = text_column("Probe set", list(answer.probe_sets))
    caption = f"{caption}. {answer.basis()}"
    return Table("verification", caption, labels, columns, _public(records), _fold_notes(singles))


def _fusion_columns(singles: Singles, fusions: Sequence[Winner | None]) -> list[Column]:
    def member(winner: Winner, weight: str) -> Cell:
        details = singles.details(Config.of(winner.config, f"{weight}_"))
        return Cell(
            f"{winner.config[weight]:g}", _bracketed(details if winner.config[weight] else [])
        )

    columns = [
        Column("EER", [Cell(percent(w.metrics["eer"])) if w else Cell() for w in fusions]),
        text_column("Norm", [winner.config["norm"] if winner else "-" for winner in fusions]),
    ]
    members = zip(WEIGHT_LETTERS, WEIGHT_NAMES, singles.record.members, strict=False)
    for letter, weight, method in members:
        cells = [member(winner, weight) if winner else Cell() for winner in fusions]
        columns.append(Column(f"{letter}: {method_label(method)}", cells))
    return [replace(column, group="Fusion") for column in columns]


def identification_table(singles: Singles) -> Table | None:
    """Table 1 of Wang et al., for every method: its winner, and two numbers of features."""
    if not (rank := singles.rank):
        return None
    methods, answer = singles.methods, singles.answer
    counting = [method for method in methods if singles.built_in(method) in COUNTS_FEATURES]
    pair = [m for m in ("pca", "pca_fs") if m in counting]
    dims, matchers = (_shared(singles, pair or counting, column) for column in ("dim", "matcher"))
    sizes = sorted({min(dims, key=lambda d: (abs(d - n), d)) for n in PAPERS_FEATURES if dims})

    def at_size(row: Row) -> tuple[str, int] | None:
        """PCA and forward selection are compared with the matchers that both have."""
        is_alike = row["method"] not in pair or not matchers or row["matcher"] in matchers
        is_wanted = is_alike and row["method"] in counting and row["dim"] in sizes
        return (row["method"], row["dim"]) if is_wanted else None

    has_gain = len(pair) == 2 and bool(sizes)
    columns, records = [], []
    for name in answer.probe_sets:
        winners, sized = singles.best(name, lambda row: row["method"]), singles.best(name, at_size)
        cells = [_cell(singles, winners.get(method), rank) for method in methods]
        columns.append(Column("Winner", cells + [Cell()] * has_gain, name))
        records += [{"column": "winner"} | winners[m] for m in methods if m in winners]
        for size in sizes:
            rows: dict[str, Row] = {
                m: {"column": f"N = {size}"} | sized[m, size] for m in methods if (m, size) in sized
            }
            cells = [_cell(singles, rows.get(method), rank, ["dim"]) for method in methods]
            rates: list[Any] = [rows.get(method, {}).get(rank) for method in pair]
            if has_gain and None not in rates:
                gain = rows["pca_fs"]["improvement"] = rates[1] - rates[0]
                cells.append(Cell(percent(gain).replace("-", "\N{MINUS SIGN}")))
            elif has_gain:
                cells.append(Cell())
            columns.append(Column(f"N = {size}", cells, name))
            records += rows.values()
    caption = (
        f"Recognition rate (%) at rank {rank.removeprefix('rank')} of each method's winner"
        f"{', and with N features' if sizes else ''}. Brackets hold the swept settings. "
        f"{'IMP is the gain of forward selection over PCA. ' if has_gain else ''}{answer.basis()}"
    )
    labels = text_column("Method", [*map(method_label, methods), *["IMP"] * has_gain])
    return Table("identification", caption, labels, columns, _public(records))


def _shared(singles: Singles, methods: Sequence[str], column: str) -> set[Any]:
    """The values of a column that all the methods have."""
    own = [{row[column] for row in singles.rows if row["method"] == m} for m in methods]
    return set.intersection(*own) if own else set()


def winners_by_size(singles: Singles, probe_set: str) -> dict[str, dict[int | None, Winner]]:
    """Each winner's name, methods first, with the sizes at which it exists."""
    winners: dict[str, dict[int | None, Winner]] = {method: {} for method in singles.methods}
    for outcome in singles.answer.probe_sets.values():
        for winner in outcome.winners if outcome.probe_set == probe_set else ():
            winners.setdefault(winner.name, {})[outcome.enrol] = winner
    return {name: by_size for name, by_size in winners.items() if by_size}


def enrolment_tables(singles: Singles) -> Iterator[Table]:
    """For each headline metric and probe set: a row for each winner, a column for each size."""
    record, answer = singles.record, singles.answer
    for metric in wording.headline_metrics(answer) if len(record.sizes) > 1 else ():
        for place, probe_set in enumerate(record.probe_sets):
            winners = winners_by_size(singles, probe_set)
            records: list[Row] = [{"method": name} for name in winners]
            columns, unrounded = [], [dict[str, object]() for _ in winners]
            for size in record.sizes:
                own = [by_size.get(size) for by_size in winners.values()]
                cells = [_enrolment_cell(singles, w, metric) if w else Cell() for w in own]
                columns.append(Column(str(size), cells, "Images enrolled for each subject"))
                for printed, exact, cell, w in zip(records, unrounded, cells, own, strict=True):
                    printed[str(size)] = w and f"{cell.text} {cell.aside}".strip()
                    exact[f"mean_{size}"] = w and w.metrics[metric]
                    exact[f"sd_{size}"] = w and w.spread.get(metric)
                    exact[f"dim_{size}"] = w and w.config.get("dim")
            is_alone = len(record.probe_sets) == 1
            where = "" if is_alone else f" on {probe_set}"
            caption = (
                f"{metric_label(metric)} (%) by enrolment size{where}: "
                f"{'mean ± standard deviation over repeats, ' if answer.repeats > 1 else ''}"
                f"with the dimension and other swept settings in brackets. {answer.basis()}"
            )
            name = f"enrolment-{metric}"
            labels = [winner_label(next(iter(own.values()))) for own in winners.values()]
            yield Table(
                name if is_alone else file_name(name, place, probe_set),
                caption,
                text_column("Method", labels),
                columns,
                [printed | exact for printed, exact in zip(records, unrounded, strict=True)],
            )


def _enrolment_cell(singles: Singles, winner: Winner, metric: str) -> Cell:
    text = format_estimate(winner.metrics[metric], winner.spread.get(metric))
    details = singles.details(Config.of(winner.config)) if winner.kind == "single" else []
    return Cell(text, _bracketed(details))


def _cell(singles: Singles, row: Row | None, metric: str, but: Sequence[str] = ()) -> Cell:
    if not row:
        return Cell()
    return Cell(percent(row[metric]), _bracketed(singles.details(Config.of(row), but)))


def _bracketed(details: list[str]) -> str:
    return f"({', '.join(details)})" if details else ""


def _public(records: list[Row]) -> list[Row]:
    return [{key: value for key, value in row.items() if key != "loss"} for row in records]


def _fold_notes(singles: Singles) -> list[str]:
    note = "Settings and weights are those that the most folds chose."
    return [note] if singles.record.chooses_each_repeat else []
