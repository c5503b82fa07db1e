from itertools import combinations

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sweep.datasets.dataset import load_dataset
from sweep.datasets.settings import Data, Preprocess
from sweep.errors import SweepError
from sweep.protocol.design import images_named
from sweep.protocol.pairs.holdout import _clusters
from sweep.protocol.pairs.reading import find_pair_list, read_pair_list
from sweep.scores.labels import LABELS
from sweep.scores.score_formats import write_scores
from tests.protocol.designs import design, faces, paths
from tests.real_data import real_data

DATA = faces([3] * 8)
PATHS = DATA.table["path"].to_pylist()
TWO_PEOPLE = "s{0}/1 s{0}/2 1\ns{0}/1 s{1}/1 0\ns{1}/2 s{1}/1 1\ns{1}/2 s{0}/2 0\n"
FOUR_RUNS = "".join(TWO_PEOPLE.format(n, n + 1) for n in (1, 3, 5, 7))


@pytest.fixture
def write(tmp_path):
    def write(text, name="pairs.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def listed(file):
    one = read_pair_list(file)
    return [
        (one.names[a], one.names[b], g) for (a, b), g in zip(one.pairs, one.genuine, strict=True)
    ]


@pytest.mark.parametrize(
    "text",
    [
        *(f"a b {yes}\nc a {no}" for yes, no in LABELS),
        *(f"{yes.upper()}\ta\tb\n{no.title()}\tc\ta\n" for yes, no in LABELS),
        "\ufeff# first second label\r\n  a   b\t1 \r\n\r\n# more\r\nc a 0\r\n",
        '"a" "b" TRUE\n"c" "a" FALSE\n',
        "a,b,1.0,\n,,,\nc,a,0.0,\n",
        "path1 path2 label\na b +1\nc a -1\n",
        'Pairs of May\n\nImage A; Image B; Same\n"a"; "b"; yes\nImage A; Image B; Same\nc;a;no\n',
        ",file_x,age_x,file_y,Decision\n0,a,30,b,Yes\n1,c,,a,No\n",
        "label,path2,path1\n1E+00,b,a\n0E+00,a,c\n",
        "reference,probe,target\nb,a,1\na,c,0\n",
        "is_same,one,other,fold\n1,a,b,1\n0,c,a,1\n",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(write, text):
    assert listed(write(text)) == [("a", "b", True), ("c", "a", False)]


def test_a_pair_that_looks_like_a_header_is_kept(write):
    assert len(listed(write("img1 img2 same\nimg1 img3 different\n"))) == 2


def test_images_that_are_numbers_are_not_taken_for_labels(write):
    assert listed(write("1 7 1\n0 8 2\n")) == [("7", "1", True), ("8", "2", False)]
    assert listed(write("1 7 1\n2 8 0\n")) == [("1", "7", True), ("2", "8", False)]


@pytest.mark.parametrize(
    "text",
    ["1\nAl\t1\t12\nAl\t3\tBo_B\t4\n", "name,imagenum1,imagenum2,\nAl,1,12,\nAl,3,Bo_B,4\n"],
)
def test_lfws_names_and_numbers_become_file_names(write, text):
    assert listed(write(text)) == [("Al_0001", "Al_0012", True), ("Al_0003", "Bo_B_0004", False)]
    paths = ["faces/Al_0001.pgm", "Al_0012.pgm", "lfw/Al/Al_0003.jpg", "Bo_B/Bo_B_0004.jpg"]
    assert read_pair_list(write(text)).locate(paths).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("path1,path2,label,split\na,b,1,test\n", "'split' .* would be ignored"),
        ("path1,path2,label\n", "lists no pairs"),
        ("a b 1\na c 0\nb c -1\nc d 0\n", r"label '-1' \(first in trial 3\)"),
        ("a b maybe\na c 0\n", "line 'a b maybe'"),
        ("a b\na c 0\n", "line 'a b'"),
        ("one,other,is_different\na,b,0\na,c,1\n", "line 'one,other,is_different'"),
        ("a b 1\nmy a c 0\n", "line 'my a c 0'"),
        ("a,b,1\na,c\n", "Expected 3 columns, got 2: a,c"),
        ("a,b,1\na,,0\n", "Pair 2 .* has an empty cell"),
        ("1 7 0\n0 8 1\n", "first or the last column"),
        ("p,q,r,label\na,b,c,1\n", "Cannot tell which"),
        ("2 1\nAl 1 2\nAl 1 Bo 1\nCy 1 2\n", "promises 4 pairs, but 3 follow"),
        ("Al 1 2\nAl 1 Bo\nCy 1 2\n", "line 2"),
    ],
)
def test_a_list_that_is_unclear_is_refused(write, text, message):
    with pytest.raises(SweepError, match=message):
        read_pair_list(write(text))


def test_only_the_images_named_are_wanted_and_missing_ones_are_named(write):
    def wanted(text):
        return images_named([read_pair_list(write(text))])(["s1/1.png", "s1/2.png", "s2/1.png"])

    assert wanted("faces\\s1\\2.jpg S2/1 0\n") == {"s1/2.png", "s2/1.png"}
    with pytest.raises(SweepError, match=r"2 images that the data lacks: s3/1\.png, s1/9\.png"):
        wanted("s3/1.png s1/9.png 0\n")
    with pytest.raises(SweepError, match=r"'1\.png' .* fits several images"):
        wanted("1.png 2.png 0\n")


def test_each_fold_is_eval_once_and_trains_on_the_others(write):
    rows = [f"{line} {9 + at // 4}" for at, line in enumerate(FOUR_RUNS.splitlines())]
    own = design(DATA, pairs=write("\n".join(["path1 path2 label fold", *rows[::-1]])))
    runs = design(DATA, pairs=write(FOUR_RUNS), folds=4)
    assert (own.chooses_each_repeat, own.has_gallery, own.parts) == (True, False, ["dev", "eval"])
    assert own.roles_table(DATA.table) == runs.roles_table(DATA.table)
    assert own.lines()[-1] == ("Pairs", "8 genuine and 8 impostor, in 4 folds")
    second = runs.scenarios[1]
    assert second.named.table(np.zeros(16))["part"].to_pylist() == [
        "eval" if at // 4 == 1 else "dev" for at in range(16)
    ]
    train = " ".join(f"s{n}/1 s{n}/2" for n in (1, 2, 5, 6, 7, 8))
    assert paths(DATA, second.matchups[0].roles.train) == train


def test_two_files_give_dev_and_eval_and_shared_images_are_counted(write, capsys):
    files = {
        "dev": write(TWO_PEOPLE.format(1, 2), "a"),
        "eval": write(TWO_PEOPLE.format(2, 3), "b"),
    }
    made = design(DATA, pairs=files)
    assert not made.chooses_each_repeat
    assert paths(DATA, made.scenarios[0].matchups[0].roles.train) == "s1/1 s1/2 s2/1 s2/2"
    assert "2 of the 4 images in eval pairs are also in dev" in capsys.readouterr().err


def people_by_part(made):
    trials = made.scenarios[0].named.trials
    return [np.array(trials.people())[:, part.span] for part in trials.parts]


@pytest.mark.parametrize("seed", range(3))
def test_a_holdout_shares_nobody_where_the_list_allows(write, seed, capsys):
    dev, held_out = people_by_part(design(DATA, pairs=write(FOUR_RUNS), seed=seed))
    assert dev.shape == held_out.shape == (2, 8)
    assert not np.isin(dev, held_out).any()
    assert capsys.readouterr().err == ""


def test_a_holdout_of_all_against_all_keeps_its_people_out_of_dev(write, capsys):
    file = write("".join(f"{a} {b} {a[:2] == b[:2]}\n" for a, b in combinations(PATHS, 2)))
    dev, held_out = people_by_part(design(DATA, pairs=file))
    assert (dev.shape[1], held_out.shape[1]) == (66, 276 - 66)
    assert not np.isin(held_out[0, held_out[0] == held_out[1]], dev).any()
    assert "12 of the 24 images" in capsys.readouterr().err
    dev, _ = people_by_part(design(DATA, pairs=file, holdout="subject > 's2'"))
    assert set(dev.ravel()) == {0, 1}
    assert design(DATA, pairs=file, holdout=0).parts == ["all"]


def test_clusters_are_scipys_connected_components():
    random = np.random.default_rng(0)
    for count in range(0, 300, 10):
        links = random.integers(0, 200, (count, 2))
        _, expected = connected_components(coo_array((np.ones(count), links.T), (200, 200)))
        assert np.array_equal(np.unique(_clusters(links, 200), return_inverse=True)[1], expected)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (FOUR_RUNS, {"folds": 9}, "Fold 8 .* has no impostor pair"),
        ("s1/1 s1/2 1\n", {}, "has no impostor pair"),
        (TWO_PEOPLE.format(1, 2), {}, "Part 'dev' .* has no impostor pair"),
        (FOUR_RUNS, {"cohort": {"images": 0.2}}, "does not apply with protocol.pairs"),
        (
            "a,b,label,fold\ns1/1,s1/2,1,1\ns1/1,s2/1,0,2",
            {"holdout": 0.5},
            "Remove protocol.holdout",
        ),
        ("a,b,label,fold\ns1/1,s1/2,1,1\ns1/1,s2/1,0,2", {"folds": 3}, "Remove protocol.folds"),
    ],
)
def test_pair_protocols_that_cannot_work_are_refused(write, text, settings, message):
    with pytest.raises(SweepError, match=message):
        design(DATA, pairs=write(text), **settings)


def test_labels_hold_against_the_subjects_also_in_exports(write, tmp_path):
    file = write("s1/1 s1/2 0\ns1/1 s2/1 1\ns2/1 s3/1 0\ns3/2 s3/1 1\n")
    named = design(DATA, pairs=file, holdout=0).scenarios[0].named
    table = named.table(np.arange(4.0)[named.trials.order])
    assert table["reference_key"].to_pylist() == ["s1/2", "s2/1", "s3/1", "s3/1"]
    genuine, impostor = write_scores(table, tmp_path / "out", "pyeer")
    assert (np.loadtxt(genuine).tolist(), np.loadtxt(impostor).tolist()) == ([1, 3], [0, 2])


def test_a_list_is_found_beside_its_images_only(write, tmp_path):
    write("x y 1\n", "other_pairs.txt")
    assert find_pair_list(tmp_path / "faces", PATHS) is None
    write(FOUR_RUNS, "a_pairs.txt")
    assert write(FOUR_RUNS) == find_pair_list(tmp_path / "faces", PATHS)


def test_lfw_has_ten_folds_that_share_nobody():
    file = real_data("lfwcrop/pairs.txt")
    only = images_named([read_pair_list(file)])
    data = load_dataset(
        Data(path=file.parent / "faces"), Preprocess(), decode_images=False, only=only
    )
    made = design(data, pairs=file)
    assert (len(data.table), len(made.scenarios)) == (7701, 10)
    for one in made.scenarios:
        trials = one.named.trials
        first, second = trials.people()
        assert [(p.n_genuine, p.n_impostor) for p in trials.parts] == [(2700, 2700), (300, 300)]
        assert (first == second)[trials.eval.span].tolist() == [True] * 300 + [False] * 300
        assert not np.isin(first[trials.eval.span], first[trials.dev.span]).any()
