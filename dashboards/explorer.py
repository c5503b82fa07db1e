"""Browse every fusion of a sweep: marimo run dashboards/explorer.py -- results/NAME"""

import marimo

app = marimo.App(width="medium", app_title="Sweep explorer")

with app.setup:
    import sys
    from base64 import b64encode

    import marimo as mo

    from sweep.errors import SweepError
    from sweep.metrics.simplex import WEIGHT_NAMES
    from sweep.report.exploring import best_fusions, member_choices
    from sweep.report.names import WEIGHT_LETTERS, metric_label
    from sweep.report.queries import simplex_rows
    from sweep.report.simplex import simplex_figure
    from sweep.report.style import render, styled
    from sweep.storage.configs import Config
    from sweep.storage.ranking import same_members
    from sweep.storage.sql import literal
    from sweep.storage.stored import Stored


@app.cell
def _():
    mo.stop(len(sys.argv) != 2, mo.plain_text(f"Name one sweep's results. {__doc__}"))
    try:
        stored = Stored.open(sys.argv[1])
        record, answer = stored.record, stored.answer
    except SweepError as error:
        mo.stop(True, mo.plain_text(str(error)))
    mo.stop(not record.members, mo.plain_text(f"{record.name} has no fusions to explore."))
    weights = WEIGHT_NAMES[: len(record.members)]
    _measured = next(iter(answer.probe_sets.values())).overall.metrics
    probe_set = mo.ui.dropdown(
        list(answer.probe_sets), next(iter(answer.probe_sets)), label="Probe set"
    )
    metric = mo.ui.dropdown(
        {metric_label(m): m for m in record.measures.rates if _measured[m] is not None},
        metric_label(record.select),
        label="Metric",
    )
    mo.vstack(
        [
            mo.md("# Sweep explorer"),
            mo.plain_text(f"{record.name}: {record.rows['fusion']:,} fusion rows"),
            mo.hstack([probe_set, metric], justify="start", gap=2),
        ]
    )
    return answer, metric, probe_set, record, stored, weights


@app.cell
def _(answer, probe_set, record, stored, weights):
    _winners = answer.probe_sets[probe_set.value].winners
    _winner = next(winner.config for winner in _winners if winner.kind == "fusion")
    _menus = {
        "norm": mo.ui.dropdown(record.experiment["fusion"]["norms"], _winner["norm"], label="Norm")
    }
    for _letter, _weight in zip(WEIGHT_LETTERS, weights, strict=False):
        _menus[f"{_weight}_config_id"] = mo.ui.dropdown(
            {c.title(): c.config_id for c in member_choices(stored, probe_set.value, _weight)},
            Config.of(_winner, f"{_weight}_").title(),
            label=_letter,
        )
    team = mo.ui.dictionary(_menus)
    mo.vstack([mo.md("## Weights"), mo.hstack(list(team.values()), justify="start", wrap=True)])
    return (team,)


@app.cell
def _(metric, probe_set, stored, team):
    _best = stored.ranking(stored.record.case_named(probe_set.value), metric.value).fusions(
        1, lambda _of: same_members(team.value)(_of) & (_of["norm"] == team.value["norm"])
    )
    mo.stop(not _best, mo.plain_text("These members were not fused."))
    with styled():
        _rows = simplex_rows(stored, probe_set.value, _best[0])
        _image = render(simplex_figure(_rows, _best[0], metric.value), "png")
    _inline = f"data:image/png;base64,{b64encode(_image).decode()}"  # marimo's own files can expire
    mo.vstack(
        [
            mo.image(_inline, alt="The metric over the weights", width=820),
            mo.plain_text(f"The star is best on {stored.record.parts[0]}: {_best[0]['config_id']}"),
        ]
    )
    return


@app.cell
def _(record, stored, weights):
    _fused = f"single WHERE method IN ({', '.join(map(literal, record.members))})"
    _largest = stored.database.rows(f"SELECT max(dim) AS dim FROM {_fused}")[0]["dim"]
    _shown = {"debounce": True, "show_value": True}
    ranges = mo.ui.dictionary(
        {
            weight: mo.ui.range_slider(0, 1, 0.05, [0, 1], label=letter, **_shown)
            for letter, weight in zip(WEIGHT_LETTERS, weights, strict=False)
        }
    )
    most_dims = mo.ui.slider(
        0, _largest or 1, 1, _largest or 1, label="Largest dimension", **_shown
    )
    mo.vstack(
        [
            mo.md("## The best fusions within limits"),
            mo.hstack([*ranges.values(), most_dims], justify="start", wrap=True, gap=2),
        ]
    )
    return most_dims, ranges


@app.cell
def _(metric, most_dims, probe_set, ranges, stored):
    def _limits(columns):
        within = True
        for weight, (low, high) in ranges.value.items():
            own, is_small = columns[weight], columns[f"{weight}_dim"] <= most_dims.value
            within = (
                within & (own >= round(low, 6)) & (own <= round(high, 6)) & ((own == 0) | is_small)
            )
        return within

    _rows = best_fusions(stored, probe_set.value, metric.value, _limits, 10)
    mo.stop(not _rows, mo.plain_text("No fusion is within these limits."))
    mo.ui.table(_rows, selection=None, show_download=False, wrapped_columns=["fusion"])
    return


if __name__ == "__main__":
    app.run()
