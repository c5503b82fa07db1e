"""Which figures a sweep's report has, and their captions."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from joblib import Parallel, cpu_count, delayed
from matplotlib.figure import Figure

from sweep.metrics.names import metric_title
from sweep.report import wording
from sweep.report.curves import Curves
from sweep.report.names import file_name, metric_label
from sweep.report.page import Picture
from sweep.report.queries import selection_rows, simplex_rows
from sweep.report.selection import selection_figure
from sweep.report.simplex import simplex_figure
from sweep.report.singles import Singles
from sweep.report.style import render, styled
from sweep.storage.configs import Config, System
from sweep.storage.ranking import Row
from sweep.storage.stored import Stored

if TYPE_CHECKING:
    from sweep.pipeline.recompute import Recomputer

PANELS = 6  # cases in one figure
FIGURES_FOR_A_PROCESS = 12  # fewer are drawn in the time that one takes to start
MOST_PROCESSES = 8


class Drawing(NamedTuple):
    """A figure yet to be drawn, perhaps in another process."""

    section: str
    name: str
    caption: str
    draw: Callable[[], Figure]


def pictures(stored: Stored, singles: Singles) -> list[Picture]:
    """Every figure that shows no face."""
    drawings = [*_curves(singles), *_simplexes(stored, singles), *_selections(stored)]
    count = max(1, min(len(drawings) // FIGURES_FOR_A_PROCESS, cpu_count(), MOST_PROCESSES))
    # Unlike multiprocessing, joblib neither forks our threads nor runs the user's script again.
    shares = Parallel(count)(delayed(_drawn)(drawings[first::count]) for first in range(count))
    return [shares[place % count][place // count] for place in range(len(drawings))]


def face_pictures(recomputer: "Recomputer", singles: Singles) -> list[Picture]:
    from sweep.report.faces import face_figures  # keeps numba out of the drawing processes

    with styled():
        rebuilt, axes = face_figures(recomputer, singles)
    caption = "A training image as each method's winner sees it, and rebuilt from d dimensions."
    faces = [Drawing("Faces", "reconstructions", caption, lambda: rebuilt)]
    caption = "The mean training image and the leading axes, with their numbers."
    return _drawn(faces + ([Drawing("Faces", "eigenfaces", caption, lambda: axes)] if axes else []))


def _drawn(drawings: Sequence[Drawing]) -> list[Picture]:
    with styled(), _rare_collections():
        figures = ((own, own.draw()) for own in drawings)
        return [
            Picture(
                own.section, own.name, own.caption, render(figure, "svg"), render(figure, "pdf")
            )
            for own, figure in figures
        ]


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Matplotlib makes so many objects that collecting garbage takes a sixth of its time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _curves(singles: Singles) -> Iterator[Drawing]:
    answer, record = singles.answer, singles.record

    def sheets(
        section: str, name: str, caption: str, draw: Callable[[Curves], Figure], names: list[str]
    ) -> Iterator[Drawing]:
        for start in range(0, len(names), PANELS):
            numbered = f"{name}-{1 + start // PANELS}" if start else name
            curves = Curves(singles, names[start : start + PANELS])
            yield Drawing(section, numbered, caption, partial(draw, curves))

    cases = list(answer.probe_sets)
    repeat = "fold" if answer.chooses_each_repeat else "repeat"
    part = "on eval" if len(answer.parts) > 1 else "on all probes"
    on = part + (f", as means of {answer.repeats} {repeat}s" if answer.repeats > 1 else "")
    for metric in wording.headline_metrics(answer) if len(record.sizes) > 1 else ():
        caption = f"{metric_label(metric)} of the winners against the enrolment size {on}."
        caption += " Bands are ± the standard deviation." if answer.repeats > 1 else ""
        draw = partial(Curves.against_size, metric=metric)
        yield from sheets(
            "Enrolment sizes", f"{metric}-by-enrolment", caption, draw, record.probe_sets
        )

    chosen = f"chosen by {metric_title(answer.select)} on {wording.dev_name(answer)}"
    if answer.chooses_each_repeat:
        chosen = f"Any setting that a line leaves open is {chosen}, within each fold."
    else:
        chosen = f"Stars mark the winners, {chosen}, as is any setting that a line leaves open."
    if not all(row["dim"] for row in singles.rows):
        chosen += " Level lines are methods without a dimension."
    shown = {"eer": "eer"} | ({singles.rank: "rank"} if singles.rank else {})
    shown.setdefault(answer.select, answer.select)
    for metric, kind in shown.items() if any(row["dim"] for row in singles.rows) else ():
        caption = f"{metric_label(metric)} against dimension {on}. {chosen}"
        draw = partial(Curves.against_dimension, metric=metric)
        yield from sheets("Dimensions", f"{kind}-by-dimension", caption, draw, cases)

    section, first = "The winners' curves", f" in the first {repeat}" if answer.repeats > 1 else ""
    caption = f"DET curves of the winners {on}, on normal-deviate axes."
    yield from sheets(section, "det", caption, Curves.det, cases)
    if singles.rank:
        caption = f"Cumulative match curves of the winners {on}."
        yield from sheets(section, "cmc", caption, Curves.cmc, cases)
    if any(outcome.open_set_fpir for outcome in answer.probe_sets.values()):
        caption = (
            f"Open-set identification by the winners {on}: enrolled people who are missed (FNIR) "
            "against others who are taken for someone (FPIR)."
        )
        yield from sheets(section, "open-set", caption, Curves.open_set, cases)
    caption = f"Scores of the overall winner {part}{first}."
    yield from sheets(section, "scores", caption, Curves.distributions, cases)


def _simplexes(stored: Stored, singles: Singles) -> Iterator[Drawing]:
    answer = singles.answer
    fold = 0 if answer.chooses_each_repeat else None  # the other folds chose other members
    for place, (name, outcome) in enumerate(answer.probe_sets.items()):
        for fusion in (w.config_in(0) for w in outcome.winners if w.kind == "fusion"):
            caption = (
                f"{metric_label(answer.select)} on {name}{'' if fold is None else ', first fold,'} "
                "over the weights of the best fusion's members. "
            )
            if len(stored.record.members) > 4:
                caption += (
                    f"A cell is the best fusion on {wording.dev_name(answer)} of those that give "
                    "the member that weight. "
                )
            caption += f"A star marks the winner: {System.of(fusion).title()}."
            rows = simplex_rows(stored, name, fusion, fold)
            draw = partial(simplex_figure, rows, fusion, answer.select)
            yield Drawing("Fusion weights", file_name("weights", place, name), caption, draw)


def _selections(stored: Stored) -> Iterator[Drawing]:
    def selector(row: Row) -> str:
        config = Config(**{c: row[c] for c in ("method", "params", "features", "feature_params")})
        return config.title() + (f", enrol {row['enrol']}," if stored.record.sizes[1:] else "")

    for place, (title, grouped) in enumerate(groupby(selection_rows(stored), selector)):
        steps = list(grouped)
        caption = (
            f"The components that {title} picked"
            f"{' in the first repeat' if stored.record.repeats > 1 else ''}, numbered by falling "
            "eigenvalue, and its criterion after each step. "
            f"It began with {', '.join(str(row['component']) for row in steps[:20])}."
        )
        name = file_name("selection", place, "")
        yield Drawing("Forward selection", name, caption, partial(selection_figure, steps))
