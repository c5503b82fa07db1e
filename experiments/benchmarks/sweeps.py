"""Whole `sweep run` processes at the verification paper's size, beside the peers."""

import json
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import sweep
from experiments.benchmarks.agreement import agreement
from experiments.benchmarks.harness import (
    CORES,
    Cost,
    Line,
    median_seconds,
    medians_by_turns,
    seconds_of,
    timed,
    write_faces,
)
from experiments.benchmarks.peers import sorted_loop, workload
from sweep.metrics.simplex import WEIGHT_NAMES

EXPERIMENT = Path(__file__).with_name("paper.toml")
PEERS = "experiments.benchmarks.peers"
ALL = "fusion.members=all"


def _faces(scratch: Path, subjects: int = 109) -> Path:
    return write_faces(scratch / f"faces{subjects}", subjects=subjects, size=(140, 130))


def _command(scratch: Path, *settings: str, subjects: int = 109, cpus: int = CORES) -> list:
    sets = [x for s in (f"data.path={_faces(scratch, subjects)}", *settings) for x in ("--set", s)]
    return ["sweep", "run", EXPERIMENT, "--results", scratch / "results", "--cpus", cpus, *sets]


def _fresh_run(scratch: Path, *settings: str, **options: int) -> tuple[Cost, Path]:
    shutil.rmtree(scratch / "results", ignore_errors=True)
    return timed(*_command(scratch, *settings, **options)), scratch / "results/paper"


def _peer(name: str, scratch: Path, *arguments: object) -> float:
    """Its rows go to NAME.csv."""
    rows = scratch / f"{name}.csv"
    return timed(f"{PEERS}.{name}", _faces(scratch), rows, "--cpus", CORES, *arguments).seconds


def _beside(ours: float, theirs: float, agreeing: str) -> str:
    return f"{ours:.1f} s against {theirs:.1f} s: **{theirs / ours:.2f}x**; {agreeing}"


def paper_grid(scratch: Path) -> Iterator[Line]:
    ours, script = medians_by_turns(
        lambda: _fresh_run(scratch)[0].seconds, lambda: _peer("script", scratch)
    )
    work = workload.load(_faces(scratch), None)
    for name, target, seconds in (("Tune", 5, _peer("tune", scratch)), ("Script", 0.9, script)):
        rows = pd.read_csv(scratch / f"{name.lower()}.csv")
        measured = _beside(ours, seconds, agreement(rows, scratch / "results/paper", work))
        yield Line(
            f"Paper's grid, once, against {name}", measured, f"{target}x", seconds / ours >= target
        )


def galleries(scratch: Path) -> Iterator[Line]:
    folder, file = scratch / "results/paper", scratch / "galleries.json"

    def script() -> float:
        drawn = sweep.load(folder).query("FROM roles WHERE role = 'gallery'").groupby("repeat").path
        file.write_text(json.dumps(list(drawn.agg(list))))
        return _peer("script", scratch, "--galleries", file)

    settings = "protocol.order=random", "protocol.repeats=10"
    ours, theirs = medians_by_turns(lambda: _fresh_run(scratch, *settings)[0].seconds, script)
    rows, work = pd.read_csv(scratch / "script.csv"), workload.load(_faces(scratch), file)
    measured = _beside(ours, theirs, agreement(rows, folder, work))
    yield Line("Paper's grid, 10 galleries, against Script", measured, "2x", theirs / ours >= 2)


def _loop_seconds_per_row(folder: Path) -> dict[str, float]:
    """Time the loops on a sample of the sweep's own fusions, and check that they agree."""
    results, seconds = sweep.load(folder), {"sort": [], "roc_curve": [], "pyeer": []}
    for probe_set in results.answer().probe_sets:
        ids = "alpha_config_id, beta_config_id, gamma_config_id"
        scope = f"fusion WHERE probe_set = '{probe_set}' AND norm = 'zscore'"
        team = results.query(f"SELECT {ids} FROM {scope} ORDER BY config_id LIMIT 1").iloc[0]
        rows = results.query(f"FROM {scope} AND ({ids}) = (?, ?, ?)", list(team))
        tables = [results.scores(config, probe_set) for config in team]
        shape = -1, tables[0].claimed_subject.nunique()
        own = (tables[0].probe_subject == tables[0].claimed_subject).to_numpy().reshape(shape)
        members = [
            ((t.score - t.score.mean()) / t.score.std(ddof=0)).to_numpy().reshape(shape)
            for t in tables
        ]
        weights = rows[list(WEIGHT_NAMES[:3])].to_numpy()
        for name, found in seconds.items():
            sample = np.tile(weights, (5, 1)) if name == "sort" else weights[20:26]
            inputs = members, own.argmax(axis=1), sample, getattr(sorted_loop, f"eer_by_{name}")
            sorted_loop.search_matrices(*inputs[:2], sample[:1], inputs[3])
            took, metrics = seconds_of(sorted_loop.search_matrices, *inputs)
            found.append(took / len(sample))
            if name == "sort":
                np.testing.assert_allclose(
                    metrics[: len(rows)], rows[["eer", "rank1", "rank5"]], atol=1e-12
                )
    return {name: statistics.mean(found) for name, found in seconds.items()}


def _fusion_stage_seconds(folder: Path) -> float:
    """From the first fusion file to the last, scaled to all of them."""
    written = sorted(file.stat().st_mtime for file in (folder / "fusion").iterdir())
    return (written[-1] - written[0]) * len(written) / (len(written) - 1)


def exhaustive(scratch: Path) -> Iterator[Line]:
    cost, folder = _fresh_run(scratch, ALL)
    rows, stage = (
        sweep.load(folder).query("SELECT count(*) AS n FROM fusion").n[0],
        _fusion_stage_seconds(folder),
    )
    loops = _loop_seconds_per_row(folder)
    ratios = {name: rows * seconds / CORES / cost.seconds for name, seconds in loops.items()}
    # The loop's `np.sort` is about twice as fast with AVX-512.
    extensions = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    target = 45 if {"X86_V4", "AVX512_SKX"} & set(extensions) else 85
    yield Line(
        f"All members, {rows:,} rows, against the sorted loop",
        f"{cost.seconds:.1f} s, {rows / cost.seconds:,.0f} rows/s against "
        f"{CORES / loops['sort']:,.0f}: **{ratios['sort']:.0f}x**",
        f"{target}x",
        ratios["sort"] >= target,
    )
    others = (
        f"{n} {CORES / loops[n]:,.0f} rows/s: {ratios[n]:,.0f}x" for n in ("roc_curve", "pyeer")
    )
    yield Line("The same against other loops", "; ".join(others))
    yield Line(
        "The same, the driver's memory", f"{cost.driver_gb:.2f} GB", "1 GB", cost.driver_gb < 1
    )

    grouped = "SELECT probe_set, norm, alpha, min(eer), avg(rank1) FROM fusion GROUP BY ALL"
    for work, command, limit in (
        ("`sweep best` on those rows", ["sweep", "best", folder], 1.5),
        ("A grouped `sweep query` on them", ["sweep", "query", folder, grouped], 1.5),
        ("Running that sweep again (no Ray)", _command(scratch, ALL), 3),
        ("`sweep report` on them", ["sweep", "report", folder], 20),
    ):
        seconds = median_seconds(*command, times=3)
        yield Line(work, f"{seconds:.2f} s", f"{limit} s", seconds < limit)

    speedup = _fusion_stage_seconds(_fresh_run(scratch, ALL, cpus=1)[1]) / stage
    yield Line("Fusion stage, 2 workers against 1", f"**{speedup:.2f}x**", "1.8x", speedup >= 1.8)

    finer, folder = _fresh_run(scratch, ALL, f"fusion.step={1 / 35}")
    more = sweep.load(folder).query("SELECT count(*) AS n FROM fusion").n[0] / rows
    longer, larger = finer.seconds / cost.seconds, finer.driver_gb / cost.driver_gb
    measured = f"{finer.seconds:.0f} s: **{longer:.1f}x** the time; driver {finer.driver_gb:.2f} GB"
    yield Line(
        f"{more:.1f} times the rows", measured, "10x; same memory", longer <= 10 and larger < 1.25
    )


def query_output(scratch: Path) -> Iterator[Line]:
    _, folder = _fresh_run(scratch, ALL, "fusion.step=0.2")
    for format in ("csv", "json", "parquet"):
        command = "sweep", "query", folder, "FROM fusion LIMIT 1000000", "--format", format
        seconds, work = median_seconds(*command, times=3), f"A million fusion rows as {format}"
        target = ("2 s", seconds < 2) if format == "csv" else ()
        yield Line(work, f"{seconds:.2f} s", *target)


def thousand_subjects(scratch: Path) -> Iterator[Line]:
    cost, _ = _fresh_run(scratch, subjects=1000)
    measured = f"{cost.seconds:.0f} s, **{cost.machine_gb:.1f} GB** with object store and spill"
    yield Line("1,000 subjects, paper's grid", measured, "8 GB", cost.machine_gb < 8)


def small_commands(scratch: Path) -> Iterator[Line]:
    others = dict.fromkeys(["illumination", "rotation", "expression", "occlusion"], 0)
    like_orl = write_faces(scratch / "like-orl", subjects=40, size=(112, 92), frontal=10, **others)
    for work, command, limit in (
        ("`sweep --help`", ["--help"], 0.3),
        ("`sweep plan` at ORL's size", ["plan", like_orl, "--results", scratch / "small"], 1.5),
    ):
        seconds = median_seconds("sweep", *command)
        yield Line(work, f"{seconds:.2f} s", f"{limit} s", seconds < limit)
    seconds = timed(
        "sweep", "run", like_orl, "--results", scratch / "small", "--cpus", CORES
    ).seconds
    yield Line(
        "Default grid at ORL's size, 950,400 fusions", f"{seconds:.1f} s", "25 s", seconds < 25
    )
    cold = {name: str(scratch / "caches") for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    first, second = (
        timed("sweep", "demo", "--results", scratch / f"demo{n}", **cold).seconds for n in (1, 2)
    )
    yield Line("`sweep demo`, first and second time", f"{first:.0f} s (compiling), {second:.0f} s")
