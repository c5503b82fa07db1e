"""The protocols in whole sweeps: their numbers, and that nothing of eval reaches a choice."""

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.datasets.readers.synthetic import Synthetic, generate
from tests import plain
from tests.real_data import real_data
from tests.sweeps import SMALL, assert_same_rows, table

pytestmark = pytest.mark.usefixtures("ray_session")

LISTING, IMAGES = generate(Synthetic(subjects=16, size=(14, 12), frontal=4, illumination=0))
PERSON, EACH = np.arange(len(IMAGES)) // 16, 16
GRID = {
    "features": {"plain": [], "flat": ["equalize"]},
    "methods": {
        "pca": {"dims": [3, 6], "matchers": ["euclidean", "svm", "whitened_cosine"]},
        "2dlda": {"dims": [1, 2], "strategies": ["mean"], "matchers": ["cosine"]},
    },
    "fusion": {"methods": ["pca", "2dlda"], "step": 0.25, "members": 2},
    "metrics": {"fmr": [0.1]},
    "mlflow": {"max_runs": 4},
}
PROTOCOLS = {
    "drawn": {"order": "random", "repeats": 2},
    "given": {"holdout": "person >= 8"},
    "sizes": {"enrol": [2, 3]},
    "disjoint": {"holdout": "person >= 8", "disjoint": True},
    "open set": {"gallery": "person % 4 > 0", "unenrolled": "impostors"},
    "pairs": {},
}


def pair_list(folder):
    """Four folds of four people each."""
    rng, rows = np.random.default_rng(0), []
    for fold, number in np.ndindex(4, 60):
        one, other = 4 * fold + rng.choice(4, 2, replace=False)
        shots, same = rng.choice(EACH, 2, replace=False), number % 2
        first, second = EACH * one + shots[0], EACH * (one if same else other) + shots[1]
        rows.append((f"row{first + 1}", f"row{second + 1}", same, fold + 1))
    pairs = pd.DataFrame(rows, columns=["first", "second", "same", "fold"])
    pairs.to_csv(folder / "pairs.csv", index=False)
    return pairs


def run(folder, name, protocol, images=IMAGES, **changes):
    data = {"arrays": {"images": images, "subjects": PERSON, "person": PERSON}}
    return sweep.run(GRID | {"name": name, "data": data, "protocol": protocol} | changes, folder)


@pytest.mark.parametrize("kind", PROTOCOLS)
def test_evals_pixels_change_no_choice_and_no_threshold(kind, tmp_path):
    protocol = PROTOCOLS[kind]
    if kind == "pairs":
        pair_list(tmp_path)
        protocol = {"pairs": tmp_path / "pairs.csv"}
    extra = {"metrics": {"fmr": [0.1], "fpir": [0.2]}} if kind == "open set" else {}
    first = run(tmp_path, "first", protocol, **extra)
    # One fold's eval is the others' dev, and one repeat's probe may be another's gallery image.
    scope = "repeat = 0" if kind == "pairs" else "true"
    paths = first.query(f"""
        SELECT path FROM roles WHERE {scope} GROUP BY path
        HAVING bool_and(coalesce(part, '') = 'eval')
    """).path
    rows, images = [int(path[3:]) - 1 for path in paths], IMAGES.copy()
    assert len(rows) > 40
    images[rows] = np.random.default_rng(1).integers(0, 256, images[rows].shape)
    second = run(tmp_path, "second", protocol, images, **extra)

    for name in ("single", "fusion"):
        sql = f"FROM {name} WHERE part = 'dev' AND {scope} ORDER BY ALL"
        pd.testing.assert_frame_equal(first.query(sql), second.query(sql), check_exact=True)
    repeats = [0] if kind == "pairs" else range(first.answer().repeats)
    for one, other in zip(*(r.answer().probe_sets.values() for r in (first, second)), strict=True):
        assert one.overall.metrics["eer"] != other.overall.metrics["eer"]
        theirs = {winner.name: winner for winner in other.winners if winner.kind != "overall"}
        pairs = [(w, theirs[w.name]) for w in one.winners if w.kind != "overall"]
        for ours, same in [*pairs, (one.overall, other.overall)]:
            for repeat in repeats:
                assert ours.config_in(repeat) == same.config_in(repeat)
                assert {rate: own[repeat] for rate, own in ours.thresholds.items()} == {
                    rate: own[repeat] for rate, own in same.thresholds.items()
                }
    if kind == "disjoint":
        assert set(PERSON[rows]) == set(range(8, 16)) and len(rows) == 8 * EACH
        dev = [results.scores("fusion").query("part == 'dev'") for results in (first, second)]
        pd.testing.assert_frame_equal(*dev, check_exact=True)


def test_each_disjoint_part_is_a_sweep_of_its_own_people(tmp_path):
    both = run(tmp_path, "both", PROTOCOLS["disjoint"]).single
    for part, people in (("dev", PERSON < 8), ("eval", PERSON >= 8)):
        data = {"arrays": {"images": IMAGES[people], "subjects": PERSON[people]}}
        alone = run(tmp_path, part, {"holdout": 0}, data=data).single.drop(columns="part")
        own = both[both.part == part].drop(columns="part").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, alone, check_exact=True)


def test_each_enrolment_size_is_a_sweep_of_its_own(tmp_path):
    sizes = run(tmp_path, "sizes", {"enrol": [3]})
    alone = table(sizes.folder, "fusion"), sizes.best()
    sizes = run(tmp_path, "sizes", {"enrol": [1, 3]})
    assert sizes.single.groupby("enrol").method.agg(set).to_dict() == {
        1: {"pca"},
        3: {"pca", "2dlda"},
    }
    pd.testing.assert_frame_equal(table(sizes.folder, "fusion"), alone[0])
    assert list(sizes.best().query("enrol == 3").eer) == list(alone[1].eer)
    assert set(sizes.best("rank1", across=True).enrol) == {1, 3}
    assert len(sizes.scores(enrol=1)) == 16 * 15 * 16
    with pytest.raises(sweep.SweepError, match=r"--enrol.*1, 3"):
        sizes.scores()
    assert_same_rows(sizes.folder, run(tmp_path, "fresh", {"enrol": [1, 3]}).folder)


def test_each_fold_of_a_pair_list_chooses_as_plain_code_does(tmp_path, capsys):
    pairs, dims = pair_list(tmp_path), [2, 5, 20]
    methods = {"pca": {"dims": dims, "matchers": ["svm", "euclidean"]}}
    changes = {"methods": methods, "features": {"plain": []}, "fusion": {}}
    results = run(tmp_path, "pairs", {"pairs": tmp_path / "pairs.csv"}, **changes)
    assert "Left out the matcher svm" in capsys.readouterr().err
    rows = pairs[["first", "second"]].map(lambda path: int(path[3:]) - 1).to_numpy()
    same, chosen, accuracies = pairs.same.to_numpy(bool), [], []
    for fold in range(1, 5):
        dev = (pairs.fold != fold).to_numpy()
        training, by_dim = IMAGES[np.unique(rows[dev])] / 255, {}
        for dim in dims:
            features = plain.features("pca", dim, training, None, IMAGES / 255)[0][:, 0]
            by_dim[dim] = -np.linalg.norm(features[rows[:, 0]] - features[rows[:, 1]], axis=1)
        eers = {d: plain.eer(s[dev & same], s[dev & ~same])[0] for d, s in by_dim.items()}
        chosen.append(min(dims, key=lambda dim: round(eers[dim], 12)))
        scores = by_dim[chosen[-1]]
        levels = np.unique(scores[dev])
        right = lambda at, part: np.mean((scores >= at)[part] == same[part])  # noqa: B023, E731
        threshold = max((levels[1:] + levels[:-1]) / 2, key=lambda at: right(at, dev))
        accuracies.append(right(threshold, ~dev))
    winner = results.answer().probe_sets["probes"].overall
    assert [winner.config_in(fold)["dim"] for fold in range(4)] == chosen
    assert list(results.best()[["accuracy", "accuracy_se"]].iloc[0]) == pytest.approx(
        [np.mean(accuracies), np.std(accuracies, ddof=1) / 2]
    )


def test_a_long_pair_list_takes_other_tasks_to_the_same_results(tmp_path, monkeypatch):
    pair_list(tmp_path).assign(fold=lambda pairs: pairs.fold % 2).to_csv(tmp_path / "two.csv")
    protocol, few = {"pairs": tmp_path / "two.csv"}, {"features": {"plain": []}}
    usual = run(tmp_path / "usual", "pairs", protocol, **few)
    monkeypatch.setattr("sweep.pipeline.long_lists.LONG_LIST", 0)
    monkeypatch.setattr("sweep.evaluation.winners.MANY_TRIALS", 0)
    for kept_bytes in (0, 10**9):
        monkeypatch.setattr("sweep.pipeline.long_lists.KEPT_BYTES", kept_bytes)
        long = run(tmp_path / str(kept_bytes), "pairs", protocol, **few)
        assert_same_rows(long.folder, usual.folder)
        assert long.answer() == usual.answer()


def test_the_open_set_reference_values_on_orl(tmp_path):
    experiment = {
        "data": {"path": real_data("orl")},
        "protocol": {"gallery": "subject[2:]::int <= 20", "unenrolled": "impostors", "holdout": 0},
        "methods": {"2dpca": {"dims": 6, "strategies": "concat", "matchers": "euclidean"}},
        "metrics": {"fpir": [0.1, 0.01], "select": "fnir_at_0_1"},
    }
    rows = sweep.run(experiment, tmp_path).single
    assert [rows.fnir_at_0_1.item(), rows.fnir_at_0_01.item()] == pytest.approx([0.3, 0.3625])


def test_an_fpir_without_unenrolled_probes_is_refused(tmp_path):
    with pytest.raises(sweep.SweepError, match=r"fpir cannot be measured.*not enrolled"):
        sweep.run(SMALL, tmp_path / "results", overrides={"metrics.fpir": [0.1]})
    assert not (tmp_path / "results").exists()
