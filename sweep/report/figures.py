"""Which figures a sweep's report has, and their captions."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from sweep.metrics.names import metric_title
from sweep.report.curves import Curves
from sweep.report.names import file_name, metric_label
from sweep.report.page import Picture
from sweep.report.queries import Singles, selection_rows, simplex_rows
from sweep.report.selection import selection_figure
from sweep.report.simplex import simplex_figure
from sweep.report.style import render, styled
from sweep.storage.stored import Stored

if TYPE_CHECKING:
    from sweep.pipeline.recompute import Recomputer

PANELS = 6  # probe sets in one figure


def pictures(stored: Stored, singles: Singles) -> list[Picture]:
    """Every figure that shows no face."""
    with styled():
        return [*_curves(singles), *_simplexes(stored, singles), *_selections(stored)]


def face_pictures(recomputer: "Recomputer", singles: Singles) -> list[Picture]:
    from sweep.report.faces import face_figures

    with styled():
        rebuilt, axes = face_figures(recomputer, singles)
        caption = "A training image as each method's winner sees it, and rebuilt from d dimensions."
        faces = [_picture("Faces", "reconstructions", caption, rebuilt)]
        caption = "The mean training image and the leading axes, with their numbers."
        return faces + ([_picture("Faces", "eigenfaces", caption, axes)] if axes else [])


def _picture(section: str, name: str, caption: str, figure: Figure) -> Picture:
    return Picture(section, name, caption, render(figure, "svg"), render(figure, "pdf"))


def _curves(singles: Singles) -> Iterator[Picture]:
    answer, names = singles.answer, list(singles.answer.probe_sets)
    sheets = {
        f"-{1 + start // PANELS}" if start else "": Curves(singles, names[start : start + PANELS])
        for start in range(0, len(names), PANELS)
    }
    held_out = len(answer.parts) > 1
    on = "on eval" if held_out else "on all probes"
    on += f", as means of {answer.repeats} repeats" if answer.repeats > 1 else ""
    if any(row["dim"] for row in singles.rows):
        chosen = (
            f"chosen by {metric_title(answer.select)} on {'dev' if held_out else 'the same probes'}"
        )
        for kind, metric in (
            {"eer": "eer"} | ({"rank": singles.rank} if singles.rank else {})
        ).items():
            for end, curves in sheets.items():
                caption = (
                    f"{metric_label(metric)} against dimension {on}. Stars mark the winners, "
                    f"{chosen}, as is any setting that a line leaves open."
                )
                figure = curves.against_dimension(metric)
                yield _picture("Dimensions", f"{kind}-by-dimension{end}", caption, figure)
    first = " in the first repeat" if answer.repeats > 1 else ""
    kinds = [
        (
            "det",
            Curves.det,
            f"DET curves of the winners {on}, on normal-deviate axes.",
        ),
        ("cmc", Curves.cmc, f"Cumulative match curves of the winners {on}."),
        (
            "scores",
            Curves.distributions,
            f"Scores of the overall winner {on.partition(',')[0]}{first}.",
        ),
    ]
    for name, draw, caption in kinds:
        for end, curves in sheets.items() if singles.rank or name != "cmc" else ():
            yield _picture("The winners' curves", name + end, caption, draw(curves))


def _simplexes(stored: Stored, singles: Singles) -> Iterator[Picture]:
    for place, (name, outcome) in enumerate(singles.answer.probe_sets.items()):
        for winner in (winner for winner in outcome.winners if winner.kind == "fusion"):
            figure = simplex_figure(simplex_rows(stored, name, winner.config), winner.config)
            caption = (
                f"EER on {name} over the weights of the best fusion's members. "
                f"The star is the winner: {winner.title}."
            )
            yield _picture("Fusion weights", file_name("weights", place, name), caption, figure)


def _selections(stored: Stored) -> Iterator[Picture]:
    selections = groupby(selection_rows(stored), lambda row: (row["method"], row["params"]))
    for place, ((method, params), grouped) in enumerate(selections):
        steps = list(grouped)
        caption = (
            f"The components that {method} {params} picked"
            f"{' in the first repeat' if stored.record.repeats > 1 else ''}, numbered by falling "
            "eigenvalue, and its criterion after each step. "
            f"It began with {', '.join(str(row['component']) for row in steps[:20])}."
        )
        name = file_name("selection", place, "")
        yield _picture("Forward selection", name, caption, selection_figure(steps))
