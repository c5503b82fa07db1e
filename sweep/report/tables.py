"""The report's tables: the winners, both papers' Table 1, and the protocol's counts."""

from itertools import groupby

from sweep.metrics.names import metric_title
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.report.names import WEIGHT_LETTERS, file_name, method_label, metric_label
from sweep.report.queries import Singles, Variant, first_of_each
from sweep.report.table import Cell, Panel, Table
from sweep.report.terminal import percent
from sweep.storage.ranking import Row
from sweep.storage.summary import Summary, Winner

PANEL_COLUMNS = 7  # as in the verification paper, which puts CSA and fusion in a second panel
STRATEGY_HEADINGS = {"concat": "Conc.", "mean": "Arith.", "weighted": "Weigh."}
PAPERS_FEATURES = (20, 50)
PAPERS_METHODS = {"pca": "PCA", "pca_fs": "FS"}

Group = tuple[str, dict[str, list[Cell]]]  # a heading over columns, each with its own heading


def estimate(winner: Winner, metric: str) -> Cell:
    """A percentage, with its spread over repeats and its interval where it has them."""
    if metric not in winner.intervals:
        return Cell(percent(winner.metrics[metric]))
    spread, ends = winner.spread.get(metric), winner.intervals[metric]
    asides = [f"±{percent(spread)}"] if spread is not None else []
    asides += [f"[{100 * ends[0]:.1f}, {100 * ends[1]:.1f}]"] if ends else []
    return Cell(percent(winner.metrics[metric]), " ".join(asides))


def winners_tables(answer: Summary, rates: list[str]) -> list[Table]:
    """One for each probe set."""
    tables, records = [], answer.rows()
    first = "dev" if len(answer.parts) > 1 else "the test data"
    dev = [answer.select] if len(answer.parts) > 1 else []
    spread = ", ± the standard deviation over repeats" if answer.repeats > 1 else ""
    for place, (name, outcome) in enumerate(answer.probe_sets.items()):
        metrics = [*rates, "auc", "fmr", "fnmr", "hter"]
        metrics = [metric for metric in metrics if outcome.overall.metrics[metric] is not None]
        head = ["Winner", *(f"dev {metric_title(m)}" for m in dev), *map(metric_label, metrics)]
        body = [
            [
                Cell(
                    winner.title if winner.kind == "single" else winner.name,
                    f"({winner.tied:,} tied)" if winner.tied > 1 else "",
                    bold=winner is outcome.overall,
                ),
                *(Cell(percent(winner.chosen_on[metric])) for metric in dev),
                *(estimate(winner, metric) for metric in metrics),
            ]
            for winner in outcome.winners
        ]
        notes = [f"{w.name} = {w.title}." for w in outcome.winners if w.kind != "single"]
        notes.append(
            f"Percentages{spread}, [95% interval over subjects]. Bold is best on {first}. "
            f"FMR, FNMR and HTER are at the EER threshold of {first}."
        )
        caption = (
            f"Winners on {name}: {outcome.n_genuine:,} genuine and {outcome.n_impostor:,} "
            f"impostor trials of {outcome.subjects:,} subjects. {answer.basis()}"
        )
        panel = Panel([[Cell(text) for text in head]], body)
        own = [record for record in records if record["probe_set"] == name]
        tables.append(Table(file_name("winners", place, name), caption, [panel], own, notes))
    return tables


def verification_table(singles: Singles) -> Table:
    """Table 1 of Rodríguez-Aragón et al.: each variant's EER and dimension, then the fusion's."""
    answer = singles.answer
    best = [first_of_each(rows, Variant.of) for rows in singles.ranked.values()]
    records = [chosen[variant] for chosen in best for variant in singles.variants]
    groups: list[Group] = []
    for _, grouped in groupby(singles.variants, lambda v: (v.method, v.matcher)):
        variants = list(grouped)
        headings = {v: STRATEGY_HEADINGS.get(v.strategy or "", v.strategy or "") for v in variants}
        headings = (
            {variants[0]: ""}
            if variants[0].strategy == "concat" and len(variants) == 1
            else headings
        )
        columns = {heading: [_eer(rows[v]) for rows in best] for v, heading in headings.items()}
        groups.append((singles.label(variants[0]), columns))
    caption = "Best EER (%) of each method, with its dimension in brackets"
    if members := singles.record.members:
        fusions: list[Row] = [
            {"probe_set": name, "part": answer.parts[-1], "method": "fusion"}
            | {rate: winner.metrics[rate] for rate in singles.record.measures.rates}
            | winner.config
            for name, outcome in answer.probe_sets.items()
            for winner in outcome.winners
            if winner.kind == "fusion"
        ]
        if len(fusions) == len(best):  # the members that were fused may differ between probe sets
            columns = {"EER": [Cell(percent(row["eer"])) for row in fusions]}
            for letter, weight, _ in zip(WEIGHT_LETTERS, WEIGHT_NAMES, members, strict=False):
                columns[letter] = [Cell(f"{row[weight]:g}") for row in fusions]
            groups.append(("Fusion", columns))
            records += fusions
            roles = (
                f"{w} for {method_label(m)}" for w, m in zip(WEIGHT_LETTERS, members, strict=False)
            )
            caption += f", and of the best fusion, with its weights {', '.join(roles)}"
    panels = _panels("Probe set", list(answer.probe_sets), groups)
    return Table("verification", f"{caption}. {answer.basis()}", panels, records)


def _eer(row: Row) -> Cell:
    sides = [str(row["dim"])] * (2 if row["method"] == "csa" else 1)
    size = " \N{MULTIPLICATION SIGN} ".join(sides)
    return Cell(percent(row["eer"]), f"({size})" if row["dim"] else "")


def identification_table(singles: Singles) -> Table | None:
    """Table 1 of Wang et al.: PCA against forward selection at two numbers of features."""
    swept = [row for row in singles.rows if row["dim"]]  # a score file may be called pca too
    own = {m: rows for m in PAPERS_METHODS if (rows := [r for r in swept if r["method"] == m])}
    if not own or not (rank := singles.rank):
        return None
    dims, matchers = (
        set.intersection(*({row[column] for row in rows} for rows in own.values()))
        for column in ("dim", "matcher")
    )
    if not dims:
        return None
    sizes = sorted({min(dims, key=lambda dim: (abs(dim - n), dim)) for n in PAPERS_FEATURES})
    groups: list[Group] = []
    records: list[Row] = []
    for name, ranked in singles.ranked.items():
        alike = (row for row in ranked if not matchers or row["matcher"] in matchers)
        best = first_of_each(alike, lambda row: (row["method"], row["dim"]))
        columns = {}
        for size in sizes:
            rows = [best[method, size] for method in own]
            cells = [Cell(percent(row[rank])) for row in rows]
            if len(rows) == 2 and rows[0][rank] is not None:
                gain = rows[1][rank] - rows[0][rank]
                cells.append(Cell(percent(gain).replace("-", "\N{MINUS SIGN}")))
                rows[1] = rows[1] | {"improvement": gain}
            columns[f"N = {size}"] = cells + [Cell("-")] * (2 * len(own) - 1 - len(cells))
            records += rows
        groups.append((name, columns))
    labels = [*(PAPERS_METHODS[method] for method in own), *(["IMP"] if len(own) == 2 else [])]
    used = ", ".join(sorted({row["matcher"] for row in records}))
    caption = f"Recognition rate (%) at rank {rank.removeprefix('rank')} with N features ({used}). "
    caption += "FS is forward selection and IMP its gain over PCA. " if len(own) == 2 else ""
    caption += (
        f"The figures are those of {'eval' if len(singles.answer.parts) > 1 else 'all probes'}."
    )
    notes = [] if len(own) == 2 else ["Sweep both pca and pca_fs to compare them here."]
    if len(records) < sum(row["dim"] in sizes for rows in own.values() for row in rows):
        notes.append(f"Other settings: {singles.answer.basis()}")
    return Table("identification", caption, _panels("", labels, groups), records, notes)


def _panels(corner: str, labels: list[str], groups: list[Group]) -> list[Panel]:
    """Lay groups of columns side by side, and start another panel when one is full."""
    shares: list[list[Group]] = []
    for group in groups:
        if not shares or sum(len(columns) for _, columns in (*shares[-1], group)) > PANEL_COLUMNS:
            shares.append([])
        shares[-1].append(group)
    panels = []
    for share in shares:
        head = [
            [
                Cell(corner),
                *(
                    Cell(label, span=len(columns), ruled=len(columns) > 1)
                    for label, columns in share
                ),
            ]
        ]
        if any(headings := [heading for _, columns in share for heading in columns]):
            head.append([Cell(), *map(Cell, headings)])
        cells = (column for _, columns in share for column in columns.values())
        panels.append(
            Panel(head, [list(row) for row in zip(map(Cell, labels), *cells, strict=True)])
        )
    return panels


def protocol_table(counts: list[Row], repeats: int) -> Table:
    body = [
        [
            Cell(
                row["probe_set"] or row["role"], f"(probes, {row['part']})" if row["part"] else ""
            ),
            Cell(f"{row['images']:,}"),
            Cell(f"{row['subjects']:,}"),
        ]
        for row in counts
    ]
    caption = f"Images in each role{f', in the first of {repeats} repeats' if repeats > 1 else ''}."
    head = [[Cell("Role"), Cell("Images"), Cell("Subjects")]]
    return Table("protocol", caption, [Panel(head, body)], counts)
