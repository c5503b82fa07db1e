"""Eigenfaces and reconstructions. They show people, so they are drawn only on request."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sweep.errors import SweepError
from sweep.methods import METHODS
from sweep.methods.basis import VectorBasis
from sweep.pipeline.recompute import Recomputer
from sweep.report.names import method_label
from sweep.report.queries import Singles, first_of_each
from sweep.report.style import WIDTH
from sweep.storage.configs import Config

RECONSTRUCTIONS = 4
EIGENFACES = 7

Strip = list[tuple[str, Any]]  # images with their titles


def face_figures(recomputer: Recomputer, singles: Singles) -> tuple[Figure, Figure | None]:
    """The first gallery image rebuilt by each built-in method, and the methods' leading axes."""
    best = first_of_each(singles.rows, lambda row: row["method"])
    built_in = (best.keys() & METHODS.keys()) - singles.record.origins.keys()
    methods = [name for name in singles.record.experiment["methods"] if name in built_in]
    if not methods:
        raise SweepError("--faces needs images and a built-in method, which this sweep lacks.")
    study = recomputer.study
    assert study.dataset
    face = study.dataset.pixels.take(study.splits[0].gallery[:1])
    rebuilt: dict[str, Strip] = {}
    axes: dict[str, Strip] = {}
    for method in methods:
        dims = sorted({row["dim"] for row in singles.rows if row["method"] == method})
        places = np.unique(np.linspace(0, len(dims) - 1, RECONSTRUCTIONS).round().astype(int))
        strip = rebuilt[method_label(method)] = [("Original", face[0])]
        for dim in (dims[place] for place in places):
            config = replace(Config.of(best[method]), dim=dim)
            fitted = recomputer.tree([config], study.probe_sets[0]).basis(0, config).transformer
            strip.append((f"d = {dim}", fitted.inverse_transform(fitted.transform(face))[0]))
        if isinstance(fitted, VectorBasis):
            leading = fitted.components_[:EIGENFACES].reshape(-1, *face.shape[1:])
            numbers = getattr(fitted, "picks_", range(EIGENFACES))
            titled = [(str(n + 1), image) for n, image in zip(numbers, leading, strict=False)]
            axes[method_label(method)] = [("Mean", fitted.mean_), *titled]
    greys = {"vmin": face.min(), "vmax": face.max()}
    return _sheet(rebuilt, greys), _sheet(axes, {}) if axes else None


def _sheet(strips: dict[str, Strip], greys: dict[str, Any]) -> Figure:
    columns = max(map(len, strips.values()))
    height, width = next(iter(strips.values()))[0][1].shape
    side = min(1.0, (WIDTH - 0.3) / columns)
    figure = Figure((0.3 + side * columns, len(strips) * (0.25 + side * min(height / width, 2))))
    grid = figure.add_gridspec(len(strips), columns)
    for row, (name, strip) in enumerate(strips.items()):
        for column, (title, image) in enumerate(strip):
            axes = figure.add_subplot(grid[row, column], xticks=[], yticks=[], frame_on=False)
            axes.imshow(image, cmap="gray", **greys)
            axes.set_title(title, fontsize="medium", pad=3)
            axes.set_ylabel("" if column else name)
    return figure
