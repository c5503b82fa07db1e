import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from sweep.errors import SweepError
from sweep.protocol.draws import draw_holdout
from sweep.protocol.settings import Protocol
from tests.protocol.designs import design, faces, paths, split


def test_by_default_the_first_two_images_train_and_enrol_and_the_rest_probe(capsys):
    data = faces([4, 3], ["s2", "s10"])
    [one] = split(data)
    assert paths(data, one.gallery) == paths(data, one.train) == "s2/1 s2/2 s10/1 s10/2"
    assert one.gallery_labels.tolist() == one.train_labels.tolist() == [0, 0, 1, 1]
    assert paths(data, one.probes["probes"]) == "s2/3 s2/4 s10/3"
    assert (one.subjects, one.held_out) == (("s2", "s10"), frozenset())
    assert capsys.readouterr().err == ""


def test_asking_for_impostors_when_everybody_is_enrolled_is_noticed(capsys):
    split(faces([3, 3]), unenrolled="impostors")
    assert "has no effect" in capsys.readouterr().err
    split(faces([3, 3, 1]), unenrolled="impostors")
    assert "has no effect" not in capsys.readouterr().err


def test_the_gallery_goes_by_subject_when_paths_do_not():
    data = faces([3, 3], ["b", "a"])
    [one] = split(data)
    assert (one.subjects, paths(data, one.gallery)) == (("a", "b"), "a/1 a/2 b/1 b/2")


def test_probe_sets_overlap_keep_their_order_and_take_what_was_not_enrolled(capsys):
    data = faces([5, 5])
    sets = {"late": "shot in (3, 4)", "early": "nullif(shot, 1) < 4"}
    [one] = split(data, gallery="shot in (2, 3)", enrol=1, probes=sets)
    assert [(name, paths(data, rows)) for name, rows in one.probes.items()] == [
        ("late", "s1/3 s1/4 s2/3 s2/4"),
        ("early", "s1/3 s2/3"),
    ]
    assert "4 images that no probe set takes" in capsys.readouterr().err


def test_subjects_with_too_few_images_are_counted_once(capsys):
    data = faces([4, 1, 4, 1])
    splits = split(data, order="random", repeats=5)
    assert splits[0].subjects == ("s1", "s3")
    assert len(splits[0].probes["probes"]) == 4
    assert capsys.readouterr().err.count("2 subjects (s2, s4)") == 1


def test_unenrolled_people_can_be_impostors_and_have_no_gallery_image():
    data = faces([3, 1, 3])
    sets = {"all": "true", "known": "gallery_path is not null"}
    [one] = split(data, unenrolled="impostors", probes=sets)
    assert paths(data, one.probes["all"]) == "s1/3 s2/1 s3/3"
    assert paths(data, one.probes["known"]) == "s1/3 s3/3"


def test_probe_conditions_see_each_repeats_first_gallery_image():
    data = faces([8] * 3)
    near = {"near": "abs(date - GALLERY_date) <= 200"}
    for one in split(data, order="random", repeats=6, probes=near):
        expected = [
            row
            for row in range(24)
            if row not in one.gallery and abs(row - one.gallery[row // 8 * 2]) <= 2
        ]
        assert one.probes["near"].tolist() == expected


def test_training_on_other_people_by_condition(capsys):
    data = faces([3, 4, 3, 4])
    [one] = split(data, train="subject_images = 3", gallery="subject_images > 3", enrol=1)
    assert paths(data, one.train) == "s1/1 s1/2 s1/3 s3/1 s3/2 s3/3"
    assert one.train_labels.tolist() == [0, 0, 0, 1, 1, 1]
    assert paths(data, one.probes["probes"]) == "s2/2 s2/3 s2/4 s4/2 s4/3 s4/4"
    assert capsys.readouterr().err == ""


def test_training_images_may_enrol_but_never_probe(capsys):
    data = faces([4, 4])
    [one] = split(data, train="shot <= 3", enrol=1)
    assert paths(data, one.gallery) == "s1/1 s2/1"
    assert paths(data, one.probes["probes"]) == "s1/4 s2/4"
    assert "6 training images may also be enrolled" in capsys.readouterr().err


def test_a_fraction_of_the_subjects_trains_and_does_nothing_else():
    first, second = split(faces([3] * 100), train=0.29, order="random", repeats=2)
    assert (len(first.train), len(first.subjects)) == (29 * 3, 71)
    assert first.train.tolist() == second.train.tolist()
    assert not set(first.train // 3) & {*first.gallery // 3, *first.probes["probes"] // 3}


def test_draws_follow_the_seed_and_not_the_spelling_or_the_number_of_repeats():
    def drawn(names=None, **protocol):
        splits = split(faces([6] * 12, names), order="random", train=0.25, holdout=0.5, **protocol)
        return [
            (one.gallery.tolist(), sorted(map(one.subjects.index, one.held_out))) for one in splits
        ]

    three = drawn(repeats=3)
    assert three == drawn([f"Person {n:03}" for n in range(12)], repeats=5)[:3]
    assert three[0][0] != three[1][0] and three[0][1] == three[1][1]
    assert not [one for one in drawn(repeats=3, seed=1) if one in three]


def test_every_eligible_image_is_as_likely_to_be_enrolled():
    splits = split(faces([5, 5]), order="random", repeats=500)
    assert np.abs(np.bincount(np.concatenate([one.gallery for one in splits])) - 200).max() < 40


@pytest.mark.parametrize("order", ["first", "random"])
def test_folds_probe_each_eligible_image_once(order):
    splits = split(faces([7, 7, 1]), folds=3, order=order, gallery="shot < 7")
    probed = Counter(row for one in splits for row in one.probes["probes"].tolist())
    assert probed == {row: 3 if row % 7 == 6 else 1 for row in range(14)}
    assert [one.gallery_labels.tolist() for one in splits] == [[0] * 4 + [1] * 4] * 3
    assert (splits[1].probes["probes"].tolist() == [1, 4, 6, 8, 11, 13]) == (order == "first")


def test_the_holdout_ignores_the_order_given_and_the_impostors():
    names = [f"s{number}" for number in range(21)]
    held_out = draw_holdout(names, [], 0.5, 3)
    with_others = draw_holdout(names[::-1], ["a", "b", "s1x", "z"], 0.5, 3)
    assert (len(held_out), len(with_others)) == (10, 12)
    assert with_others & set(names) == held_out
    assert split(faces([3] * 21, names), holdout=0.5, seed=3)[0].held_out == held_out


def test_a_copy_of_a_gallery_or_training_image_never_probes(capsys):
    data = faces([5, 5], copies=[("s1/4", "s1/1"), ("s2/5", "s2/2"), ("s2/4", "s2/3")])
    [one] = split(data, enrol=1, train="shot = 2")
    assert paths(data, one.probes["probes"]) == "s1/3 s1/5 s2/3 s2/4"
    assert "s1/4 = s1/1, s2/5 = s2/2" in capsys.readouterr().err


def test_an_image_filed_under_two_subjects_has_no_role(capsys):
    data = faces([4, 4], copies=[("s2/4", "s1/1")])
    [one] = split(data)
    assert paths(data, one.gallery) == "s1/2 s1/3 s2/1 s2/2"
    assert paths(data, one.probes["probes"]) == "s1/4 s2/3"
    assert "s1/1 = s2/4" in capsys.readouterr().err


def test_duplicates_can_be_kept(capsys):
    data = faces([4, 4], copies=[("s2/4", "s1/1"), ("s1/3", "s1/2")])
    [one] = split(data, keep_duplicates=True)
    assert paths(data, one.probes["probes"]) == "s1/3 s1/4 s2/3 s2/4"
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ({"repeats": 3}, "All 3 repeats would have the same gallery"),
        ({"repeats": 3, "order": "random", "gallery": "shot < 3"}, "same gallery"),
        ({"enrol": [2, 4], "order": "random", "repeats": 3}, "4: Probe set 'probes' is empty"),
        ({"enrol": "all"}, "Probe set 'probes' is empty"),
        ({"probes": {"late": "shot > 9"}}, r"'late' \(shot > 9\) is empty"),
        ({"probes": {"late": "shoot > 9"}}, "protocol.probes.late"),
        ({"probes": {"one": "subject = 's1'"}, "holdout": 0.5}, "no genuine score in part"),
        ({"probes": {"one": "subject = 's4'"}, "unenrolled": "impostors"}, "no genuine score"),
        ({"holdout": 0.2}, "eval part has no genuine score"),
        ({"enrol": 5}, "0 of 4 have 5 or more images; the most is 4"),
        ({"train": "shot > 9"}, "no training image"),
        ({"train": 0.1}, "no training image"),
        ({"folds": 5}, "Use 4 folds or fewer"),
        ({"enrol": [2, 4]}, "With enrol = 4: Probe set 'probes' is empty"),
        ({"holdout": "shot > 9"}, "no genuine score in part 'eval'"),
        ({"holdout": "shot = 4", "disjoint": True}, "3 subjects in both: s1, s2, s3"),
        ({"holdout": 0.5, "disjoint": True}, "part 'eval' has 1 enrolled subject"),
        ({"cohort": {"images": "subject = 's4'"}}, "gives 1 image"),
        ({"groups": ["shoot"]}, "no column 'shoot'. Did you mean 'shot'"),
    ],
)
def test_protocols_that_measure_nothing_are_refused(protocol, message):
    with pytest.raises(SweepError, match=message):
        split(faces([4, 4, 4, 1]), **protocol)


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ({"enroll": 2}, "Did you mean 'enrol'"),
        ({"enrol": 0}, "images per subject"),
        ({"enrol": True}, "images per subject"),
        ({"train": 20}, "fraction of the subjects"),
        ({"repeats": 10**9}, "less than or equal to 1000"),
        ({"folds": 3, "repeats": 2}, "repeats or folds"),
        ({"folds": 3, "enrol": 2}, "enrol or folds"),
        ({"folds": 3, "enrol": "all"}, "enrol or folds"),
        ({"enrol": []}, "a list of them"),
        ({"enrol": [2, "all"]}, "a list of them"),
        ({"disjoint": True, "holdout": 0}, "disjoint needs two parts"),
        ({"pairs": "p.txt", "enrol": 2}, "enrol does not apply to pairs"),
        ({"pairs": "p.txt", "folds": 2, "holdout": 0.5}, "remove holdout"),
        ({"pairs": {"dev": "a", "eval": "b"}, "folds": 2}, "folds does not apply"),
        ({"pairs": {"dev": "a", "evl": "b"}}, "Did you mean 'eval'"),
        ({"holdout": 1}, "less than 1"),
        ({"probes": {}}, "at least 1"),
    ],
)
def test_bad_settings_are_refused(protocol, message):
    with pytest.raises(ValidationError, match=message):
        Protocol.model_validate(protocol)


def test_the_roles_table_has_a_row_for_each_role():
    data = faces([3, 3, 1])
    sets = {"a": "true", "b": "shot = 3"}
    made = design(data, enrol=1, gallery="shot = 2", holdout="subject = 's1'", probes=sets)
    rows = [tuple(row.values()) for row in made.roles_table(data.table).to_pylist()]
    assert [row for row in rows if row[2] != "s2"] == [
        (0, "s1/2", "s1", "train", None, None, 1),
        (0, "s1/2", "s1", "gallery", None, None, 1),
        (0, "s1/1", "s1", "probe", "a", "eval", 1),
        (0, "s1/3", "s1", "probe", "a", "eval", 1),
        (0, "s1/3", "s1", "probe", "b", "eval", 1),
        (0, "s3/1", "s3", "unused", None, None, 1),
    ]
    table = design(data, folds=2, holdout=0).roles_table(data.table)
    assert set(table["part"].to_pylist()) == {"all", None}
    assert (table["enrol"].type, table["enrol"].null_count) == (pa.int64(), len(table))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    counts=st.lists(st.integers(1, 6), min_size=3, max_size=8),
    copies=st.lists(
        st.tuples(*[st.sampled_from(["s1/1", "s1/3", "s2/2", "s3/1"])] * 2), max_size=2
    ),
    protocol=st.fixed_dictionaries(
        {"holdout": st.sampled_from([0, 0.5])},
        optional={
            "enrol": st.sampled_from([1, 2, "all"]),
            "gallery": st.just("shot <= 3"),
            "order": st.just("random"),
            "train": st.sampled_from([0.4, "shot = 2"]),
            "folds": st.just(2),
            "unenrolled": st.just("impostors"),
        },
    ),
)
def test_any_protocol_round_trips_and_is_refused_or_free_of_leaks(counts, copies, protocol):
    data = faces(counts, copies=copies)
    try:
        checked = Protocol.model_validate(protocol)
        splits = split(data, **protocol)
    except (SweepError, ValidationError):
        return
    dumped = checked.model_dump(mode="json", by_alias=True, exclude_none=True)
    assert Protocol.model_validate(dumped) == checked
    subjects, digests = np.array(data.table["subject"]), np.array(data.digests)
    for one in splits:
        assert not {*digests[one.train], *digests[one.gallery]} & {*digests[one.probes["probes"]]}
        assert [one.subjects[code] for code in one.gallery_labels] == list(subjects[one.gallery])
        assert bool(one.held_out) == bool(checked.holdout)


def test_planning_imports_nothing_slow(tmp_path):
    code = f"""
import sys
from sweep.datasets.dataset import load_dataset
from sweep.protocol.design import design_for_images
from sweep.protocol.settings import Protocol
from sweep.datasets.settings import Data, Preprocess
data = load_dataset(Data(source="synthetic", synthetic={{"subjects": 4}}), Preprocess())
paths = data.table["path"].to_pylist()
protocols = [Protocol(probes={{"later": "shot > gallery_shot"}})]
for mark in " ,":
    with open(file := {str(tmp_path)!r} + f"/{{ord(mark)}}.txt", "w") as out:
        out.writelines(mark.join([paths[0], paths[n], f"{{n % 2}}\\n"]) for n in range(9))
    protocols.append(Protocol(pairs=file, folds=2))
for protocol in protocols:
    design_for_images(data, protocol, None, ["shot"]).roles_table(data.table)
print(sorted({{"pandas", "scipy", "sklearn", "numba"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "[]\n"
