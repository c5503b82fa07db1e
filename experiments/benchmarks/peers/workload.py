"""What the peers' commands read and write."""

import argparse
import csv
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

CONDITIONS = ("frontal", "illumination", "rotation", "expression", "occlusion")
CONFIGURATION = ("method", "dim", "strategy", "norm", "alpha", "beta", "gamma")
COLUMNS = ("repeat", "probe_set", *CONFIGURATION, "eer", "rank1")


@dataclass(frozen=True)
class Workload:
    images: np.ndarray
    labels: np.ndarray
    galleries: list[np.ndarray]  # rows of the images, for each repeat
    probes: list[dict[str, np.ndarray]]


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="images named SUBJECT/CONDITION_SHOT.pgm")
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument(
        "--galleries",
        type=Path,
        help="JSON: a list of image paths for each repeat; default: the first two frontal images",
    )
    parser.add_argument("--cpus", type=int, default=2)
    return parser.parse_args()


def load(folder: Path, galleries_file: Path | None) -> Workload:
    paths = sorted(
        (file.relative_to(folder).as_posix() for file in folder.glob("*/*.pgm")),
        key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(9), path),
    )
    images = np.array([np.asarray(Image.open(folder / path)) for path in paths])
    codes: dict[str, int] = {}
    labels = np.array([codes.setdefault(path.split("/")[0], len(codes)) for path in paths])
    rows = {name: np.flatnonzero([f"/{name}" in path for path in paths]) for name in CONDITIONS}
    if galleries_file:
        row = {path: index for index, path in enumerate(paths)}
        listed = json.loads(galleries_file.read_text())
        galleries = [np.sort([row[path] for path in gallery]) for gallery in listed]
    else:
        frontal = rows["frontal"]
        galleries = [np.concatenate([frontal[labels[frontal] == c][:2] for c in codes.values()])]
    probes = [{name: np.setdiff1d(rows[name], one) for name in CONDITIONS} for one in galleries]
    return Workload(images, labels, galleries, probes)


def write_rows(rows: Iterable[dict], path: Path, columns: Sequence[str] = COLUMNS) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)
