"""Eigenfaces and reconstructions. They show people, so they are drawn only on request."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sweep.errors import SweepError
from sweep.pipeline.fits import fit_of
from sweep.pipeline.recompute import Recomputer
from sweep.pipeline.selection import Selection
from sweep.protocol.scenario import Case
from sweep.report.names import method_label
from sweep.report.singles import Singles
from sweep.report.style import WIDTH
from sweep.storage.configs import Config
from sweep.storage.ranking import Row

RECONSTRUCTIONS = 4
EIGENFACES = 7

Strip = list[tuple[str, Any]]  # images with their titles


def face_figures(recomputer: Recomputer, singles: Singles) -> tuple[Figure, Figure | None]:
    """The first training image rebuilt by each built-in method, and the methods' leading axes."""
    best: dict[str, Row] = {}
    for name in singles.answer.probe_sets:
        best = singles.best(name, lambda row: row["method"]) | best
    settings = singles.record.experiment["methods"]
    methods = [
        name
        for name, own in settings.items()
        if name in best and best[name]["dim"] and not {"class", "embeddings"} & own.keys()
    ]
    study = recomputer.study if methods else None
    chains = {name: study.chain_of(Config.of(best[name])) for name in methods if study}
    if not study or not (chains := {n: c for n, c in chains.items() if len(c.layout.shape) == 2}):
        raise SweepError("--faces needs images and a built-in subspace, which this sweep lacks.")
    rebuilt: dict[str, Strip] = {}
    axes: dict[str, Strip] = {}
    for method, chain in chains.items():
        winner, case = (
            Config.of(best[method]),
            Case(best[method]["probe_set"], best[method]["enrol"]),
        )
        first = study.inputs.scenarios[case, 0].matchups[0].roles.train[:1]
        face = chain.apply(Selection.of(study.source(None), first).take())
        dims = sorted({row["dim"] for row in singles.rows if row["method"] == method})
        places = np.unique(np.linspace(0, len(dims) - 1, RECONSTRUCTIONS).round().astype(int))
        strip = rebuilt[method_label(method)] = [("Original", face[0])]
        for dim in (dims[place] for place in places):
            basis = recomputer.basis(fit_of(winner, dim), case)
            image = basis.inverse_transform(basis.transform(face))[0]
            strip.append((f"d = {basis.dim}", image))
        if not study.methods[method].needs_images:
            leading = basis.components[:EIGENFACES].reshape(-1, *face.shape[1:])
            numbers = range(EIGENFACES) if basis.picks is None else basis.picks
            titled = [(str(n + 1), image) for n, image in zip(numbers, leading, strict=False)]
            axes[method_label(method)] = [("Mean", basis.mean), *titled]
    return _sheet(rebuilt, True), _sheet(axes, False) if axes else None


def _sheet(strips: dict[str, Strip], share_greys: bool) -> Figure:
    columns = max(map(len, strips.values()))
    height, width = next(iter(strips.values()))[0][1].shape
    side = min(1.0, (WIDTH - 0.3) / columns)
    size = 0.3 + side * columns, len(strips) * (0.25 + side * min(height / width, 2))
    figure = Figure(size, layout="constrained")
    grid = figure.add_gridspec(len(strips), columns)
    for row, (name, strip) in enumerate(strips.items()):
        greys = (strip[0][1].min(), strip[0][1].max()) if share_greys else (None, None)
        for column, (title, image) in enumerate(strip):
            axes = figure.add_subplot(grid[row, column], xticks=[], yticks=[], frame_on=False)
            axes.imshow(image, cmap="gray", clim=greys)
            axes.set_title(title, fontsize="medium", pad=3)
            axes.set_ylabel("" if column else name)
    return figure
