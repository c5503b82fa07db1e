"""`evaluate` and `fuse` from end to end."""

import csv
import subprocess
import sys
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli import app
from sweep.experiment.loading import load_experiment
from sweep.metrics.simplex import WEIGHT_NAMES
from tests import plain
from tests.real_data import real_data
from tests.sweeps import SMALL


@pytest.fixture(autouse=True)
def without_tracking(monkeypatch):
    monkeypatch.setattr(sweep.Results, "_track", lambda self: None)


def winners(root, *arguments):
    """The rows of `sweep best` after a command."""
    runner, where = CliRunner(), ["--results", str(root), "--name", "x"]
    assert not runner.invoke(app, [*map(str, arguments), *where], catch_exceptions=False).exit_code
    printed = runner.invoke(app, ["best", str(root / "x"), "--format", "csv"]).stdout
    return list(csv.DictReader(printed.splitlines()))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("bob.measure/dev-1.txt", {"eer": 0.0621, "fmr": 31 / 495, "fnmr": 28 / 451, "fta": 0.054}),
        (
            "bob.measure/dev-1.txt --eval bob.measure/test-1.txt",
            {"fmr": 27 / 479, "fnmr": 29 / 473},
        ),
        ("bob.bio.base/dev-4col.txt", {"eer": 0.0673}),
        ("bob.bio.base/scores-cmc-5col.txt", {"eer": 0.08}),
        ("bob.bio.base/scores-cmc-4col-open-set-one-error.txt", {"rank1": 6 / 7}),
        ("--genuine pyeer/exp1_true.txt --impostor pyeer/exp1_false.txt", {"eer": 0.0809}),
        ("pyeer/cmc-exp1_scores.txt --key pyeer/cmc-exp1_tp.txt", {"eer": 0.3294}),
    ],
)
def test_published_files_give_their_values(tmp_path, arguments, expected):
    words = [w if w.startswith("--") else real_data(f"scores/{w}") for w in arguments.split()]
    [row] = winners(tmp_path, "evaluate", *words)
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected, abs=5e-5)


def pairs(seed, systems, size=60):
    random, same = np.random.default_rng(seed), np.arange(size) % 3 == 0
    keys = {side: [f"{seed}/{side}{at}.png" for at in range(size)] for side in ("first", "second")}
    scores = {f"net_{at}": random.normal(same * 1.5) for at in range(systems)}
    return pd.DataFrame(keys | {"same": same} | scores)


def gallery(seed, subjects, templates=1):
    random = np.random.default_rng(seed)
    rows = [
        (f"s{claim}", f"t{n}", f"s{real}", f"s{real}/{seed}-{shot}", random.normal(real == claim))
        for claim in subjects
        for n in range(templates)
        for real in [*subjects, 99]
        for shot in range(3)
    ]
    return pd.DataFrame(rows, columns=["claim", "template", "real", "probe", "score"])


def save(frame, file):
    is_csv = file.suffix == ".csv"
    frame.to_csv(file, index=False, header=is_csv, sep="," if is_csv else " ", na_rep="nan")
    return file


def eer(scores, genuine):
    return plain.eer(np.asarray(scores)[genuine], np.asarray(scores)[~genuine])[0]


def test_a_trial_that_any_system_fails_is_left_out_for_all_and_counted(tmp_path):
    frame = pairs(0, 2).eval("net_1 = -net_1")
    frame.loc[:3, "net_0"] = frame.loc[3:5, "net_1"] = np.nan
    file, rest = save(frame, tmp_path / "wide.csv"), frame.dropna()
    results = sweep.evaluate(file, tmp_path, distances="net_1")
    rows = results.single.set_index("method")
    assert rows.eer.to_dict() == pytest.approx(
        {"net_0": eer(rest.net_0, rest.same), "net_1": eer(-rest.net_1, rest.same)}
    )
    assert rows.n_failed.tolist() == [6, 6] and rows.rank1.isna().all()
    found = results.answer().probe_sets["probes"].overall.metrics
    expected = 0.1, 0.9 * found["fmr"], 0.1 + 0.9 * found["fnmr"]
    assert (found["fta"], found["far"], found["frr"]) == pytest.approx(expected)
    assert "by trial" in results.answer().basis()


def test_the_holdout_of_trials_ignores_the_order_of_rows_and_survives_export(tmp_path):
    frame = pairs(1, 1)
    one, other = (
        sweep.evaluate(save(own, tmp_path / name), tmp_path, holdout=0.25)
        for name, own in (("a.csv", frame), ("b.csv", frame[::-1]))
    )
    pd.testing.assert_frame_equal(one.scores(), other.scores())
    assert one.scores().query("part == 'eval'").genuine.value_counts().tolist() == [10, 5]
    for name in ("c.csv", "d.txt", "e.parquet"):
        again = sweep.evaluate(one.export(tmp_path / name), tmp_path).single
        assert again.eer.item() == pytest.approx(eer(frame.net_0, frame.same))


@pytest.mark.parametrize("size", [600, 6000])
def test_intervals_by_trial_are_binomial_even_in_a_sorted_file(tmp_path, size):
    frame = pairs(2, 1, size).sort_values("net_0")[["same", "net_0"]]
    results = sweep.evaluate(save(frame, tmp_path / "a.txt"), tmp_path)
    winner = results.answer().probe_sets["probes"].overall
    for rate, count in (("fnmr", size / 3), ("fmr", 2 * size / 3)):
        value, (low, high) = winner.metrics[rate], winner.intervals[rate]
        assert high - low == pytest.approx(3.92 * np.sqrt(value * (1 - value) / count), rel=0.15)


@pytest.mark.parametrize(("subjects", "templates"), [(range(5), 1), (range(3, 9), 1), ([7, 8], 2)])
def test_given_parts_stay_as_they_are(tmp_path, subjects, templates):
    frames = {"dev": gallery(0, range(5)), "eval": gallery(1, subjects, templates)}
    files = [save(frame, tmp_path / f"{part}.txt") for part, frame in frames.items()]
    results = sweep.evaluate(files[0], tmp_path, eval=files[1])
    for part, frame in frames.items():
        row, genuine = results.single.set_index("part").loc[part], frame.claim == frame.real
        assert row.eer == pytest.approx(eer(frame.score, genuine))
        first = frame.query("real != 's99'").sort_values("score").groupby("probe").last()
        rank1 = (first.claim == first.real).mean() if templates == 1 or part == "dev" else np.nan
        assert row.rank1 == pytest.approx(rank1, nan_ok=True)
        [exported] = results.export(tmp_path / f"{part}-again.csv", part=part)
        assert sweep.evaluate(exported, tmp_path).single.eer.item() == row.eer
    with pytest.raises(sweep.SweepError, match="eval files are the holdout"):
        sweep.evaluate(files[0], tmp_path, eval=files[1], holdout=0.5)


def test_the_stored_experiment_says_all_that_the_command_did(tmp_path):
    words = ["fuse", "--distances", "all", "--missing-as-failures", "--label", "same"]
    for seed, flag in enumerate(([], ["--eval"])):
        frame = pairs(seed, 2)
        words += ["--key", save(frame[["first", "second", "same"]], tmp_path / f"key{seed}.txt")]
        for name in ("net_0", "net_1"):
            scores = frame.assign(score=-frame[name])[["first", "second", "score"]][2:]
            words += [*flag, save(scores, tmp_path / f"{name}-{seed}.txt")]
    assert {float(row["fta"]) for row in winners(tmp_path, *words)} == {2 / 60}
    first, again = (
        sweep.load(tmp_path / "x"),
        sweep.run(tmp_path / "x/experiment.toml", tmp_path / "b"),
    )
    pd.testing.assert_frame_equal(first.fusion, again.fusion)
    scores = first.scores("net_0-0")
    for file in (tmp_path / "x/scores").iterdir():
        if "scores" in np.load(file):
            file.unlink()
    pd.testing.assert_frame_equal(sweep.load(tmp_path / "x").scores("net_0-0"), scores)


def test_a_fusion_of_twelve_equals_brute_force(tmp_path):
    dev, held_out = pairs(3, 12), pairs(4, 12)
    files = save(dev, tmp_path / "dev.csv"), save(held_out, tmp_path / "eval.csv")
    rows = sweep.fuse(files[0], tmp_path, eval=files[1], step=0.25).fusion.query("norm == 'zscore'")
    everyone = combinations_with_replacement(range(12), 4)
    wanted = sorted(tuple(np.bincount(picks, minlength=12) / 4) for picks in everyone)
    for part, frame in (("dev", dev), ("eval", held_out)):
        own = rows[rows.part == part].sort_values(list(WEIGHT_NAMES))
        assert list(own[list(WEIGHT_NAMES)].itertuples(index=False, name=None)) == wanted
        scores, known = frame.filter(like="net").to_numpy(), dev.filter(like="net").to_numpy()
        scores, genuine = (scores - known.mean(0)) / known.std(0), frame.same.to_numpy()
        assert own.eer.tolist() == pytest.approx([eer(scores @ w, genuine) for w in wanted])


def test_a_sweep_of_images_fuses_twelve_methods(ray_session, tmp_path):
    methods = {
        f"m{d}": {"method": "pca", "dims": [d], "matchers": ["cosine"]} for d in range(2, 14)
    }
    fusion = {"methods": list(methods), "step": 0.5, "norms": ["none"]}
    results = sweep.run(SMALL | {"methods": methods, "fusion": fusion}, tmp_path)
    members = [results.scores(name, "hard").query("part == 'eval'") for name in methods]
    genuine = (members[0].probe_subject == members[0].claimed_subject).to_numpy()
    rows = results.fusion.query("probe_set == 'hard' and part == 'eval' and repeat == 0")
    fused = rows[list(WEIGHT_NAMES)].to_numpy() @ [member.score for member in members]
    assert len(rows) == 78 and rows.eer.tolist() == pytest.approx([eer(s, genuine) for s in fused])


def test_a_simplex_that_is_too_large_is_refused_with_the_step_that_fits():
    methods = {f"net_{at}": {"scores": f"{at}.txt"} for at in range(12)}
    experiment = {"methods": methods, "fusion": {"methods": list(methods), "step": 0.05}}
    with pytest.raises(sweep.SweepError, match=r"finest step that fits is 0\.1$"):
        sweep.plan(experiment)
    assert load_experiment(experiment, {"fusion.step": 0.1}).fusion.steps == 10


def test_a_grid_with_too_many_rows_is_refused_with_the_step_that_fits():
    methods = {
        f"m{at}": {"method": "pca", "dims": [2, 3, 4], "matchers": ["cosine"]} for at in range(12)
    }
    experiment = SMALL | {"methods": methods, "fusion": {"methods": list(methods)}}
    with pytest.raises(sweep.SweepError, match=r"fusion\.step = 0\.2, which is the finest"):
        sweep.plan(experiment)


def test_evaluate_imports_nothing_slow_that_it_can_do_without(tmp_path):
    code = (
        "import sys, sweep; sweep.evaluate(*sys.argv[1:]).answer();"
        "print(*{'ray', 'mlflow', 'pandas', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    file = save(pairs(0, 2), tmp_path / "a.csv")
    assert not subprocess.check_output([sys.executable, "-c", code, file, tmp_path]).strip()


@pytest.mark.parametrize("failing", ["dev", "eval"])
def test_a_failure_in_one_part_leaves_the_others_ranks(tmp_path, failing):
    """Ranks break ties on dev, so eval could otherwise change the winner."""
    random, expected = np.random.default_rng(0), {}
    for part, size in {"dev": 5, "eval": 4}.items():
        probes = [*range(size), *range(size), 8, 9]  # the last two are not enrolled
        scores = random.normal(np.equal.outer(probes, range(size)))
        expected[part] = np.mean(scores.argmax(axis=1)[:-2] == probes[:-2])
        scores[0, 1] = np.nan if part == failing else scores[0, 1]
        lines = (
            f"{part}{claimed} {part}{probes[probe]} {part}-{probe} {score}\n"
            for (probe, claimed), score in np.ndenumerate(scores)
        )
        (tmp_path / part).write_text("".join(lines))
    open_set = {"metrics.fpir": 0.5} if failing == "eval" else {}
    results = sweep.evaluate(
        tmp_path / "dev", tmp_path / "out", eval=tmp_path / "eval", overrides=open_set
    )
    rows = results.single.set_index("part")
    assert rows.rank1.dropna().to_dict() == {p: v for p, v in expected.items() if p != failing}
    assert not open_set or list(rows.fnir_at_0_5.dropna().index) == ["dev"]
    assert "EER" in Path(results.report()).read_text(encoding="utf-8")


@pytest.mark.parametrize(("impostors", "has_accuracy"), [(60, True), (600, False)])
def test_a_lone_system_is_not_called_chosen_and_accuracy_needs_balance(
    tmp_path, impostors, has_accuracy
):
    labels = np.arange(50 + impostors) < 50
    scores = np.random.default_rng(0).normal(2 * labels)
    np.savetxt(tmp_path / "a.txt", np.c_[labels, scores], ["%d", "%f"])
    arguments = ["evaluate", str(tmp_path / "a.txt"), "--results", str(tmp_path)]
    shown = CliRunner().invoke(app, arguments).stdout
    assert ("Accuracy" in shown) == has_accuracy
    assert "EER" in shown and "Chosen" not in shown and "*" not in shown
    assert sweep.load(tmp_path / "a").best().accuracy[0] > 0.5


def test_unlabelled_files_of_two_lengths_may_be_the_two_classes(tmp_path):
    np.savetxt(tmp_path / "true.txt", [0.9, 0.8])
    np.savetxt(tmp_path / "false.txt", [0.1, 0.2, 0.3])
    with pytest.raises(sweep.SweepError, match="--genuine and --impostor"):
        sweep.evaluate([tmp_path / "true.txt", tmp_path / "false.txt"], tmp_path)


def test_only_a_run_without_compiled_kernels_says_so(tmp_path, monkeypatch, capsys):
    np.savetxt(tmp_path / "a.txt", [[1, 0.9], [1, 0.4], [0, 0.5], [0, 0.1]], ["%d", "%f"])
    sweep.evaluate(tmp_path / "a.txt", tmp_path)
    capsys.readouterr()
    sweep.evaluate(tmp_path / "a.txt", tmp_path)
    assert "compiles" not in capsys.readouterr().err
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "empty"))
    sweep.evaluate(tmp_path / "a.txt", tmp_path)
    assert "compiles" in capsys.readouterr().err
