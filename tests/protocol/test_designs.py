"""Enrolment sizes, given and disjoint parts, cohorts, and what every kind of trials promises."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sweep.errors import SweepError
from sweep.protocol.design import scores_of
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.score_trials import trials_of_files
from sweep.protocol.settings import Cohort, Protocol
from sweep.scores.score_files import ScoreSource, read_scores
from tests.protocol.designs import design, faces, paths

LATE = "subject in ('s2', 's4', 's5', 's8')"
DATA = faces([4, 5, 4, 3, 4, 4, 1, 1])


def subjects(data, rows):
    return set(data.table["subject"].take(rows).to_pylist())


def test_each_enrolment_size_has_the_roles_of_its_own_run(capsys):
    settings = {"order": "random", "repeats": 2, "probes": {"a": "true", "b": "shot > 1"}}
    data = faces([6, 6, 2, 6, 6, 6], copies=[("s1/1", "s2/1")])
    together = design(data, enrol=[3, 1], **settings)
    told = capsys.readouterr().err
    assert told.count("s1/1 = s2/1") == told.count("With enrol = 3: Not enrolled") == 1
    apart = [design(data, enrol=size, **settings) for size in (1, 3)]
    assert together.roles_table(data.table).to_pylist() == [
        row for one in apart for row in one.roles_table(data.table).to_pylist()
    ]
    assert [(*one.case, one.repeat) for one in together.scenarios] == [
        (name, size, repeat) for size in (1, 3) for repeat in (0, 1) for name in "ab"
    ]
    assert together.scenarios[0].matchups[0].roles is together.scenarios[1].matchups[0].roles


def test_a_holdout_condition_can_divide_a_persons_probes():
    [one] = design(faces([4, 4]), holdout="shot = 4").scenarios
    table = one.named.table(np.zeros(8)).to_pylist()
    assert {row["probe_key"]: row["part"] for row in table} == {
        "s1/3": "dev",
        "s1/4": "eval",
        "s2/3": "dev",
        "s2/4": "eval",
    }


@pytest.mark.parametrize(
    "settings",
    [{}, {"train": "shot <= 2"}, {"train": 0.25}, {"cohort": {"images": 0.4}}],
    ids=str,
)
def test_disjoint_dev_uses_no_image_of_an_eval_subject(settings):
    data, holdout = faces([4] * 16), "subject[2:]::int % 2 = 0"
    [one] = design(data, holdout=holdout, disjoint=True, **settings).scenarios
    dev, held_out = one.matchups
    used = np.concatenate([dev.roles.train, dev.roles.gallery, dev.roles.cohort, dev.probes])
    assert not (used // 4 % 2).any()
    assert (np.concatenate([held_out.roles.gallery, held_out.probes]) // 4 % 2).all()
    assert not subjects(data, held_out.roles.train) & set(dev.roles.subjects)


def test_disjoint_parts_are_described_apart():
    made = design(DATA, holdout=LATE, disjoint=True)
    assert made.lines() == [
        ("Gallery", "6 images of 3 subjects in dev, 6 images of 3 subjects in eval"),
        ("Training", "the gallery"),
        ("Probes", "probes: 12 (6 dev, 6 eval)"),
    ]
    rows = made.roles_table(DATA.table).to_pylist()
    assert {(row["role"], row["part"]) for row in rows if row["subject"] == "s2"} == {
        (role, "eval") for role in ("train", "gallery", "probe")
    }


def test_a_cohorts_people_have_no_other_role_unless_train_names_them():
    data, cohort = faces([3] * 4), {"images": "subject = 's2' and shot < 3"}
    made = design(data, cohort, unenrolled="impostors")
    rows = made.roles_table(data.table).to_pylist()
    assert [row["role"] for row in rows if row["subject"] == "s2"] == ["cohort", "cohort", "unused"]
    [one] = design(data, cohort, train="subject = 's2'").scenarios
    assert paths(data, one.matchups[0].roles.train) == "s2/1 s2/2 s2/3"


def test_fractions_for_the_cohort_and_for_training_take_different_people():
    data = faces([3] * 20)
    roles = design(data, {"images": 0.25}, train=0.5).scenarios[0].matchups[0].roles
    people = [subjects(data, rows) for rows in (roles.cohort, roles.train, roles.gallery)]
    assert [*map(len, people), len(set.union(*people))] == [5, 10, 5, 20]


@pytest.mark.parametrize(
    "section",
    [
        Protocol(enrol=[3, 2], holdout="a = 1", disjoint=True),
        Protocol(folds=3),
        Protocol(pairs="p.txt"),
        Protocol(pairs="p.txt", holdout=0),
        Protocol(pairs="p.txt", folds=4),
        Protocol(pairs={"dev": "a.txt", "eval": "b.txt"}),
        Cohort(images=0.2, norms="s", top=10),
        Cohort(images="a = 1"),
    ],
)
def test_settings_survive_being_stored(section):
    dumped = section.model_dump(mode="json", by_alias=True, exclude_none=True)
    again = type(section).model_validate(dumped)
    assert again == section
    assert again.model_dump(mode="json", by_alias=True, exclude_none=True) == dumped


def test_pair_files_are_found_beside_the_experiment(tmp_path):
    one, two = (
        Protocol.model_validate({"pairs": pairs}, context={"folder": tmp_path}).pairs
        for pairs in ("a", {"dev": "a", "eval": "b"})
    )
    assert (one, two.dev, two.eval) == (tmp_path / "a", tmp_path / "a", tmp_path / "b")


def plain_vector(scenario, score):
    """The documented recipe, with `score(probe's row, claimed subject or second image's row)`."""
    scores = []
    for matchup in scenario.matchups:
        if matchup.pairs is None:
            scores += [
                score(row, name) for row in matchup.probes for name in matchup.roles.subjects
            ]
        else:
            scores += [score(*rows) for rows in matchup.probes[matchup.pairs]]
    return [scores[at] for at in scenario.named.trials.order]


@pytest.mark.parametrize(
    "settings",
    [
        {"holdout": 0},
        {"holdout": "shot = 4", "unenrolled": "impostors"},
        {"holdout": LATE, "disjoint": True, "unenrolled": "impostors"},
        {"pairs": True, "folds": 3},
    ],
    ids=str,
)
def test_every_kind_of_trials_keeps_the_layout_and_survives_saving(settings, tmp_path):
    path, subject, shot = (DATA.table[name].to_pylist() for name in ("path", "subject", "shot"))
    if is_list := "pairs" in settings:
        settings = settings | {"pairs": tmp_path / "pairs.txt"}
        lines = (f"{path[n]} {path[n + 2]} {subject[n] == subject[n + 2]}\n" for n in range(21))
        settings["pairs"].write_text("".join(lines))
    scenario = design(DATA, groups=["shot"], **settings).scenarios[-1]
    scenario.named.groups["shot"][0] = shot[path.index(scenario.named.probes[0])] = None
    np.savez(tmp_path / "saved.npz", **scenario.named.arrays())
    named = NamedTrials.from_arrays(np.load(tmp_path / "saved.npz"))
    trials = pickle.loads(pickle.dumps(named.trials))
    entries = plain_vector(scenario, lambda row, other: (row, subject[other] if is_list else other))
    probes, people = trials.pairs()[0], np.array(named.people)[np.array(trials.people())]

    assert len(trials) == len(entries) == trials.eval.span.stop
    assert [named.probes[at] for at in probes] == [path[row] for row, _ in entries]
    assert people.T.tolist() == [[subject[row], claimed] for row, claimed in entries]
    assert named.groups == {"shot": [(n := shot[path.index(p)]) and str(n) for p in named.probes]}
    assert len(trials.strata) == len(named.people)
    for part in trials.parts:
        (own, claimed), probe = people[:, part.span], probes[part.span]
        assert (own == claimed).tolist() == [True] * part.n_genuine + [False] * part.n_impostor
        assert trials.subjects_in(part) == len(set(own[: part.n_genuine]))
        assert (part.offsets is None) == is_list
        if not is_list:
            assert part.n_subjects == len(set(claimed))
            assert part.n_non_mated == len(set(probe[part.offsets[-1] :]))
            for at in range(part.n_genuine):
                assert set(probe[part.offsets[at] : part.offsets[at + 1]]) == {probe[at]}
    rows = sorted(named.table(np.arange(len(trials))).to_pylist(), key=lambda row: row["score"])
    assert [(row["probe_key"], row["claimed_subject"], row["part"]) for row in rows] == [
        (path[row], claimed, part.name)
        for part in trials.parts
        for row, claimed in entries[part.span]
    ]
    assert len(pickle.dumps(trials)) == len(pickle.dumps(scenario.named.trials))


def test_the_arrays_of_format_1_read_back_unchanged():
    files = sorted((Path(__file__).parents[1] / "formats/1/scores").glob("*.npz"))
    saved = next(saved for saved in map(np.load, files) if "probes" in saved)
    arrays = NamedTrials.from_arrays(saved).arrays()
    assert set(arrays) == {"probes", "people", "owners", "n_subjects", "held_out"}
    assert all(np.array_equal(saved[name], values) for name, values in arrays.items())


def test_a_score_file_serves_its_own_trials_and_any_one_gallery(tmp_path):
    def score(row, name):
        return row + int(name[1:]) / 10

    lines = (
        f"s{n} {image['subject']} {image['path']} {score(row, f's{n}')}\n"
        for row, image in enumerate(DATA.table.to_pylist())
        for n in range(1, 7)
    )
    (tmp_path / "a.txt").write_text("".join(lines))
    file = read_scores({"a": ScoreSource(tmp_path / "a.txt")})
    [one] = design(DATA, holdout=LATE, disjoint=True).scenarios
    assert scores_of(one, file, "a").tolist() == plain_vector(one, score)
    named, vectors = trials_of_files([file], Protocol())
    probes, claimed = named.trials.pairs()
    assert vectors["a"] == pytest.approx(probes + (claimed + 1) / 10)
    with pytest.raises(SweepError, match="belongs to one gallery"):
        scores_of(design(DATA, enrol=[1, 2]).scenarios[0], file, "a")
    with pytest.raises(SweepError, match="holdout as a condition needs images"):
        trials_of_files([file], Protocol(holdout="true"))


@pytest.mark.parametrize("seed", range(3))
def test_failures_beside_a_part_without_probes_get_the_parts_message(tmp_path, seed):
    (tmp_path / "a.txt").write_text("a a p1 nan\nb a p1 0.1\na a p2 0.9\nb a p2 0.2\n")
    file = read_scores({"a": ScoreSource(tmp_path / "a.txt")})
    with pytest.raises(SweepError, match="has no genuine score"):
        trials_of_files([file], Protocol(seed=seed))


def test_a_group_column_that_has_no_text_is_refused():
    data = replace(DATA, table=DATA.table.append_column("tags", [[[1]] * len(DATA.table)]))
    with pytest.raises(SweepError, match="'tags' holds list"):
        design(data, groups=["tags"])
