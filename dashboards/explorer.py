"""Browse every configuration and fusion of a sweep: sweep explore results/NAME"""

import marimo

app = marimo.App(width="medium", app_title="Sweep explorer")

with app.setup:
    import sys
    from base64 import b64encode
    from html import escape

    import marimo as mo

    from sweep.errors import SweepError
    from sweep.metrics.simplex import WEIGHT_NAMES
    from sweep.report.exploring import Limits, View
    from sweep.report.names import WEIGHT_LETTERS, metric_label
    from sweep.report.simplex import simplex_figure
    from sweep.report.style import render, styled
    from sweep.storage.configs import System
    from sweep.storage.stored import Stored
    from sweep.storage.summary import percent

    LISTED = 20


@app.function
def text(words):
    """Users' names stay text, and wrap."""
    return mo.Html(f'<p style="overflow-wrap: anywhere">{escape(words)}</p>')


@app.function
def controls(*items):
    """In rows. One that is wider than a phone scrolls."""
    style = {"max-width": "86vw", "overflow-x": "auto", "padding": "4px"}
    shown = [item.style(style) for item in items if item is not None]
    return mo.hstack(shown, justify="start", wrap=True)


@app.function
def listing(heading, rows, parts):
    """In dev's order. It cannot be sorted, as the best on eval is no fair choice."""
    if not rows:
        return mo.vstack([mo.md(f"### {heading}"), text("None is within these limits.")])
    number = 'style="text-align: right; padding: 0.3em 0 0.3em 1em; white-space: nowrap"'
    head = "".join(f"<th {number}>{part} (%)</th>" for part in parts)
    body = "".join(
        '<tr style="border-top: 1px solid #8884">'
        f'<td style="overflow-wrap: anywhere; padding: 0.3em 0">{escape(row["title"])}<br>'
        f'<small style="opacity: 0.65">{escape(row["config_id"])}</small></td>'
        + "".join(f"<td {number}>{percent(row[part])}</td>" for part in parts)
        + "</tr>"
        for row in rows
    )
    table = (
        f'<table aria-label="{heading}" style="width: 100%"><tr><td></td>{head}</tr>{body}</table>'
    )
    return mo.vstack([mo.md(f"### {heading}"), mo.Html(table)])


@app.cell
def _():
    mo.stop(len(sys.argv) != 2, text("Name one sweep's results: sweep explore results/NAME"))
    try:
        stored = Stored.open(sys.argv[1])
        stored.require_finished()
    except SweepError as error:
        mo.stop(True, text(str(error)))
    record = stored.record
    weights = dict(zip(WEIGHT_NAMES[: len(record.members)], WEIGHT_LETTERS, strict=False))
    _cases = list(record.case_names.values())
    case = mo.ui.dropdown(_cases, _cases[0], label="Probe set")
    metric = mo.ui.dropdown(
        {metric_label(m): m for m in record.measures.rates},
        metric_label(record.select),
        label="Metric",
    )
    _folds = range(record.repeats) if record.chooses_each_repeat else [None]
    fold = mo.ui.dropdown({str(n): n for n in _folds}, str(_folds[0]), label="Fold (repeat)")
    kept_members, keep_members = mo.state({})  # the user's choice, which outlasts the menus
    _counts = f"{record.rows['single']:,} single and {record.rows['fusion']:,} fusion rows"
    mo.vstack(
        [
            mo.md("# Sweep explorer"),
            text(f"{record.name}: {_counts}."),
            controls(case, fold if record.chooses_each_repeat else None, metric),
        ]
    )
    return case, fold, keep_members, kept_members, metric, record, stored, weights


@app.cell
def _(case, fold, metric, stored):
    try:
        _view = View(stored, case.value, metric.value, fold.value)
        _view.ranking.singles()
    except SweepError as _error:
        mo.stop(True, mo.callout(text(f"On {case.value}, {_error}"), "warn"))
    view = _view
    return (view,)


@app.cell
def _(keep_members, kept_members, record, view, weights):
    mo.stop(not weights, text("This sweep has no fusions."))
    _best = view.ranking.fusions(1)
    mo.stop(not _best, text(f"There are no fusions on {view.case_name}, as a member is missing."))
    _winner, _kept = _best[0], kept_members()
    _choices = {"norm": ("Norm", {norm: norm for norm in record.experiment["fusion"]["norms"]})}
    for _weight, _letter in weights.items():
        _titles = {member.title(): member.config_id for member in view.members(_weight)}
        _choices[f"{_weight}_config_id"] = _letter, _titles
    _menus, _lost = {}, []
    for _key, (_label, _options) in _choices.items():
        _title_of = {value: title for title, value in _options.items()}
        _title = _title_of.get(_kept.get(_key)) or _title_of[_winner[_key]]
        _menus[_key] = mo.ui.dropdown(_options, _title, label=_label)
        _lost += [_label] if _kept and _kept[_key] not in _title_of else []
    members = mo.ui.dictionary(_menus, on_change=keep_members)
    _note = f"Your choice for {', '.join(_lost)} was not fused here, so the best stands in for it."
    mo.vstack([mo.md("## Weights"), controls(*members.values(), text(_note) if _lost else None)])
    return (members,)


@app.cell
def _(members, record, view):
    _best = view.best_of(members.value)
    mo.stop(not _best, text("These members were not fused."))
    with styled():
        _image = render(simplex_figure(view.surface(_best), _best, view.metric), "png")
    _inline = f"data:image/png;base64,{b64encode(_image).decode()}"  # marimo's own files can expire
    mo.vstack(
        [
            mo.image(_inline, alt="The metric over the weights", width="min(100%, 820px)"),
            text(f"The star is best on {record.parts[0]}: {System.of(_best).title()}"),
        ]
    )
    return


@app.cell
def _(record, stored, weights):
    _shown = {"debounce": True, "show_value": True}
    search = mo.ui.text(
        placeholder="Such as: pca 10, zscore", label="Search titles or ids", full_width=True
    )
    ranges = mo.ui.dictionary(
        {
            weight: mo.ui.range_slider(
                0, 1, 1 / round(1 / record.experiment["fusion"]["step"]), label=letter, **_shown
            )
            for weight, letter in weights.items()
        }
    )
    _rows = stored.database.rows("SELECT DISTINCT dim FROM single WHERE dim > 0 ORDER BY dim")
    largest_dim = None
    if len(_dims := [row["dim"] for row in _rows]) > 1:
        largest_dim = mo.ui.slider(
            steps=_dims, value=_dims[-1], label="Largest dimension", **_shown
        )
    mo.vstack(
        [
            mo.md(f"## The best {LISTED} on {record.parts[0]}, within limits"),
            search,
            controls(*ranges.values(), largest_dim),
        ]
    )
    return largest_dim, ranges, search


@app.cell
def _(largest_dim, ranges, record, search, view, weights):
    _limits = Limits(search.value, None if largest_dim is None else largest_dim.value, ranges.value)
    _lists = {"Fusions": view.fusions} if weights else {}
    _lists["Single configurations"] = view.singles
    mo.vstack([listing(name, find(_limits, LISTED), record.parts) for name, find in _lists.items()])
    return


if __name__ == "__main__":
    app.run()
