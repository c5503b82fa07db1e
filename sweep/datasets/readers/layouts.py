"""Whose face each file shows, from a pattern or from how the files are laid out and named."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from sweep.console import notice
from sweep.datasets.entry import Entry
from sweep.datasets.files import composed, without_extension
from sweep.datasets.problems import counted
from sweep.datasets.readers.feret import feret_cells
from sweep.errors import SweepError, some

_SPLIT = re.compile(r"(train|test)(ing)?|val(id|idation)?|dev|eval|gallery|probes?", re.IGNORECASE)
_NO_PERSON = re.compile(
    r"(img|image|dsc[nf]?|pxl|pic|picture|photo|frame|face|scan|file|sample)[-_ ]?\d*",
    re.IGNORECASE,
)
_NUMBERED_PERSON = re.compile(r"(subject|person)[-_ ]?\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Naming:
    """A way of naming files that gives the subject."""

    title: str
    cells: Callable[[str], dict[str, str] | None]


def _named(title: str, regex: str) -> Naming:
    compiled = re.compile(regex, re.IGNORECASE)

    def cells(path: str) -> dict[str, str] | None:
        match = compiled.fullmatch(without_extension(path.rpartition("/")[2]))
        return match.groupdict("") if match else None

    return Naming(title, cells)


YALE_B = _named(
    "Yale B names",
    r"(?P<subject>yaleB\d+)_P(?P<pose>\d\d)A(?P<azimuth>[+-]\d+)E(?P<elevation>[+-]\d+)",
)
FERET = Naming("FERET names", feret_cells)
_FLAT = (
    _named(
        "names like subject01.happy",
        r"(?P<subject>(?:subject|person)[-_ ]?\d+)[._ -](?P<condition>[^\W\d][\w-]*)",
    ),
    _named("names like 00001aa", r"(?P<subject>\d{5})(?P<shot>[a-z]{2})"),
    # A subject has no digits, or only at its end: s1_2_3 could be of s1 or of s1_2.
    _named(
        "names like Name_Surname_0001",
        r"(?P<subject>\D*[^\d_. (-]|[^\W\d]+[-_]?\d+)[-_. ]+\(?(?P<shot>\d+)\)?",
    ),
)


def apply_pattern(entries: list[Entry], pattern: str) -> list[Entry]:
    """The entries whose path holds the pattern, with its named groups as cells."""
    compiled = re.compile(composed(pattern))

    def groups(path: str) -> dict[str, str] | None:
        match = compiled.search(path)
        return match and {name.lower(): text for name, text in match.groupdict("").items()}

    if not any(compiled.search(entry.path) for entry in entries):
        raise SweepError(
            f"data.pattern '{pattern}' matches none of the {counted(len(entries), 'image')}. It is "
            f"searched in paths such as {some((entry.path for entry in entries[:3]), 3)}. "
            "In the experiment file, write it between 'single quotes'."
        )
    return _keep_named(entries, Naming("data.pattern", groups))


def recognise(entries: list[Entry]) -> list[Entry]:
    """The entries that fit the layout of most of them, each with its subject."""
    for naming in (YALE_B, FERET):
        if _share(entries, naming) > 0.5:
            _check_no_copies(entries, naming)
            return _announced(entries, naming)
    folders = Counter(entry.path.rpartition("/")[0] for entry in entries)
    if folders[""] <= len(entries) / 10:
        del folders[""]  # an overview picture beside the subjects' folders
    by_name = all(_SPLIT.fullmatch(folder.rpartition("/")[2]) for folder in folders)
    if len(folders) > 1 and "" not in folders and not by_name:
        return _by_folder(entries, list(folders))
    for naming in _FLAT:
        if _share(entries, naming) >= 0.9 and _are_people(entries, naming):
            return _announced(entries, naming)
    first_word = r"(?P<subject>[^/_. -]+)[^/]*$"
    raise _ambiguous(entries, "the names follow no known scheme", "(?:^|/)" + first_word)


def _by_folder(entries: list[Entry], folders: list[str]) -> list[Entry]:
    parents = {folder.rpartition("/")[0] for folder in folders}
    splits = len(parents) > 1 and all(_SPLIT.fullmatch(p.rpartition("/")[2]) for p in parents)
    if len(parents) > 1 and not splits:
        usual = Counter(folder.count("/") for folder in folders).most_common(1)[0][0]
        odd = [entry for entry in entries if entry.path.count("/") != usual + 1]
        raise _ambiguous(
            odd[:1] + entries,
            "there are folders on several levels",
            r"^(?P<subject>[^/]+)/",
            r"(?P<subject>[^/]+)/[^/]+$",
        )
    named = {
        (folder, match[0])
        for folder, _, name in (entry.path.rpartition("/") for entry in entries)
        if (match := _NUMBERED_PERSON.match(name))
    }
    if len(named) > len(folders):
        raise _ambiguous(
            entries,
            "a folder holds files that are named after several people",
            r"/(?P<subject>[A-Za-z]+[-_ ]?\d+)[^/]*$",
            r"(?P<subject>[^/]+)/[^/]+$",
        )

    def cells(path: str) -> dict[str, str] | None:
        names = path.split("/")
        if len(names) < 2:
            return None
        return {"subject": names[-2]} | ({"split": names[-3]} if splits else {})

    return _keep_named(entries, Naming("a folder per subject", cells))


def _are_people(entries: list[Entry], naming: Naming) -> bool:
    subjects = {cells["subject"] for entry in entries if (cells := naming.cells(entry.path))}
    if len(subjects) < 2 or any(_NO_PERSON.fullmatch(subject) for subject in subjects):
        return False
    # In ann_happy, ann_sad, bob_happy, bob_sad the words combine as people's names do not.
    words = [re.split(r"[-_. ]", subject) for subject in subjects]
    firsts, lasts = {each[0] for each in words}, {each[-1] for each in words}
    return any(map(str.isdigit, lasts)) or len(subjects) < 1.5 * max(len(firsts), len(lasts))


def _check_no_copies(entries: list[Entry], naming: Naming) -> None:
    """Colour FERET comes with every image in three sizes."""
    first: dict[str, str] = {}
    for path in (entry.path for entry in entries if naming.cells(entry.path)):
        earlier = first.setdefault(without_extension(path.rpartition("/")[2]), path)
        if earlier != path:
            raise SweepError(
                f"The same photograph is there twice, as {earlier} and {path}. Choose one copy "
                "with data.pattern (or 'sweep init --pattern'), such as '(^|/)images/'."
            )


def _share(entries: list[Entry], naming: Naming) -> float:
    return sum(naming.cells(entry.path) is not None for entry in entries) / len(entries)


def _announced(entries: list[Entry], naming: Naming) -> list[Entry]:
    kept = _keep_named(entries, naming)
    cells = ", ".join(f"{column} = {text}" for column, text in kept[0].cells.items())
    notice(f"Found {naming.title}: {kept[0].path} gives {cells}")
    return kept


def _keep_named(entries: list[Entry], naming: Naming) -> list[Entry]:
    kept, left_out = [], []
    for entry in entries:
        if (cells := naming.cells(entry.path)) is None:
            left_out.append(entry.path)
        else:
            entry.cells |= cells
            kept.append(entry)
    if left_out:
        count = counted(len(left_out), "image")
        notice(f"Left out {count} not fitting {naming.title}: {some(left_out, 3)}")
    return kept


def _ambiguous(entries: list[Entry], reason: str, *patterns: str) -> SweepError:
    examples = dict.fromkeys(entries[at].path for at in (0, len(entries) // 2, -1))
    lines = [
        f"Cannot tell whose face each image shows: {reason} ({', '.join(examples)}).",
        "Give a pattern with a group named subject, as data.pattern or with 'sweep init --pattern'"
        ", or list the images in a CSV manifest with the columns path and subject.",
    ]
    for pattern in patterns:
        matches = (re.search(pattern, entry.path) for entry in entries)
        subjects = dict.fromkeys(match["subject"] for match in matches if match)
        if 1 < len(subjects) < len(entries):
            lines.append(f"  '{pattern}' gives the subjects {some(subjects, 3)}")
    return SweepError("\n".join(lines))
