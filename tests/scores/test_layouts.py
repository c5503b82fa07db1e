"""The same trials in each layout, read without running anything."""

import io
import re
import tarfile

import numpy as np
import pytest

from sweep.errors import SweepError
from sweep.scores.score_files import read_parts, read_scores, score_columns
from sweep.scores.sources import ScoreSource, TwoFiles

TRIALS = [("a1", "a2", True, 2.5), ("a1", "b1", False, -1.25), ("b1", "b2", True, 0.75)]
TRIALS += [("b2", "a2", False, 1.0)]
GENUINE, SCORES = [trial[2] for trial in TRIALS], [trial[3] for trial in TRIALS]


def lines(form, words=("1", "0"), trials=TRIALS):
    return "".join(
        form.format(a=a, b=b, A=a[0], B=b[0], label=words[not genuine], s=score, n=at) + "\n"
        for at, (a, b, genuine, score) in enumerate(trials)
    )


@pytest.fixture
def save(tmp_path):
    def save(text, name="scores.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def read(*files, **options):
    return read_scores({str(at): ScoreSource(file, **options) for at, file in enumerate(files)})


def check(table):
    assert table.genuine.tolist() == GENUINE
    assert all(scores.tolist() == SCORES for scores in table.scores.values())


@pytest.mark.parametrize(
    "text",
    [
        *(lines("{label} {s}", words.split("/")) for words in ("1/0", "1/-1", "Yes/No")),
        lines("{s}\t{label}", ("target", "nontarget")),
        lines("{label},{s},", ("TRUE", "FALSE")),
        lines("{label};{s}", ("genuine", "impostor")).replace(".", ","),
        lines("{a} {b} {s} {label}"),
        lines("{a} {b} {label} {s}", ("target", "nontarget")),
        lines("{label} {a} {b} {s}"),
        lines("{B} {A} x {s}"),
        lines("{B} {b} {A} {a} {s}"),
        lines("{B} {A} {a}{b} {s}").replace("a1a2", "img1").replace("a ", "person1 "),
        lines("{a} {b} {s} {label}", ("target", "nontarget")).replace("a1 a2", "img1 img2"),
        "gender,race,label,net\n" + lines("f,x,{label},{s}"),
        "# made today\nlabel   score\n" + lines("{label}  {s}"),
        ",file_x,file_y,Decision,VGG-Face\n" + lines("{n},{a},{b},{label},{s}", ("Yes", "No")),
        "fold,score,quality,same\n" + lines("1,{s},0.5,{label}"),
    ],
)
def test_layouts_give_the_same_trials(save, text):
    check(read(save(text)))


@pytest.mark.parametrize(
    "key",
    [
        lines("{a} {b} {label}", ("target", "nontarget"), TRIALS[::-1]),
        lines("{label} {a} {b}"),
        "label,second,first\n" + lines("{label},{b},{a}"),
        "b1 b2\na1 a2\n",
    ],
)
def test_keys_label_trials_in_any_order(save, key):
    check(read(save(lines("{a} {b} {s}")), key=save(key, "key")))


def test_images_that_are_named_like_headings_stay_trials(save):
    key = lines("{a} {b} {label}", ("target", "nontarget"))
    scores, key = (re.sub(r"\ba(\d)", r"img\1", text) for text in (lines("{a} {b} {s}"), key))
    check(read(save(scores), key=save(key, "key")))


def test_two_files_an_archive_and_a_named_label(save, tmp_path):
    table = read(TwoFiles(save("2.5\n0.75\n", "g"), save("-1.25\n", "i")))
    assert (table.genuine.tolist(), table.scores["0"].tolist()) == ([1, 1, 0], [2.5, 0.75, -1.25])
    with tarfile.open(tmp_path / "s.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("._scores.txt"), io.BytesIO())
        archive.add(save(lines("{label} {s}")), "in/scores.txt")
    check(read(tmp_path / "s.tar.gz"))
    check(read(save("verdict,net\n" + lines("{label},{s}")), label="verdict"))


def test_a_wide_file_has_a_system_in_each_column_of_scores(save):
    wide = save("id,fold,first,second,same,left,right\n" + lines("{n},1,{a},{b},{label},{s},{n}.5"))
    assert score_columns(wide) == ["left", "right"]
    table = read_scores({name: ScoreSource(wide, name) for name in ("right", "left")})
    assert [scores.tolist() for scores in table.scores.values()] == [[0.5, 1.5, 2.5, 3.5], SCORES]


def test_files_without_labels_are_matched_and_keep_their_keys(save):
    table = read(save(lines("{a} {b} {s}")), save(lines("{a},{b},{s}", trials=TRIALS[::-1]), "b"))
    assert table.genuine is None and table.scores["1"].tolist() == SCORES
    assert table.columns()["reference_key"].to_pylist() == [trial[1] for trial in TRIALS]


def test_missing_trials_are_failures_only_if_the_user_says_so(save):
    whole, key = save(lines("{a} {b} {s}")), save(lines("{a} {b} {label}"), "key")
    short = save(lines("{a} {b} {s}", trials=TRIALS[:2]) + "b1 b2 NA\n", "short")
    assert read(whole, short, key=key, missing_as_failures=True).failed.tolist() == [0, 0, 1, 1]
    with pytest.raises(SweepError, match=r"score is missing \(b1 against b2.*--missing-as"):
        read(whole, short, key=key)
    with pytest.raises(SweepError, match=r"lacks 1 trial \(b2 against a2\) of .*key"):
        read(save(lines("{a} {b} {s}", trials=TRIALS[:3])), key=key)


def test_one_key_serves_dev_and_eval_and_must_be_used_up(save):
    key = save(lines("{a} {b} {label}"), "key")

    def parts(*each):
        files = (save(lines("{a} {b} {s}", trials=own), str(at)) for at, own in enumerate(each))
        return read_parts(*({"x": ScoreSource(file, key=key)} for file in files))

    assert np.concatenate([p.genuine for p in parts(TRIALS[:2], TRIALS[2:])]).tolist() == GENUINE
    with pytest.raises(SweepError, match="lacks 1 trial"):
        parts(TRIALS[:2], TRIALS[3:])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([lines("{label} {s}", ("target", "nontarget")) + "spoof 1.5\n"], "the label 'spoof'"),
        ([lines("{label} {s}") + "-1 1.5\n"], "the label '-1'"),
        ([lines("{label} {s}"), lines("{label} {s}", trials=TRIALS[::-1])], "disagree on the lab"),
        ([lines("{label} {s}"), lines("{label} {s}", trials=TRIALS[1:])], "matched row by row"),
        ([lines("{B} {A} x {s}"), lines("{B}{B} {A}{A} x {s}")], "disagree on the subject"),
        ([lines("{a} {b} {s}"), lines("{B} {A} {a} {s}")], "cannot be matched"),
        (["0,25\n0,5\n1,5\n"], "may mark decimals or separate columns"),
        (["same,match,net\n" + lines("{label},{label},{s}")], "could be in same, match"),
        ([lines("{a} {b} {a} {b} {a} {s}")], "Cannot tell the columns"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(save, texts, message):
    with pytest.raises(SweepError, match=message):
        read(*(save(text, f"{at}.txt") for at, text in enumerate(texts)))
