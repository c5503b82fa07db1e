"""What FERET's file names say."""

import re
from datetime import date

from sweep.console import notice
from sweep.datasets.entry import Entry
from sweep.datasets.problems import counted
from sweep.errors import some

FRONTAL_POSES = ("fa", "fb", "ba", "bj", "bk")

_GREY = re.compile(r"(?P<subject>\d{5})(?P<pose>[a-z]{2})\d{3}[a-z]*_(?P<date>\d{6})(\.|$)")
_COLOUR = re.compile(r"(?P<subject>\d{5})_(?P<date>\d{6})_(?P<pose>[a-z]{2})(_[a-z]+)?(\.|$)")


def feret_cells(path: str) -> dict[str, str] | None:
    """The subject, pose, date and frontal cells of a grey or colour FERET name, else None."""
    if not (match := _match(_GREY, path) or _match(_COLOUR, path)):
        return None
    try:
        taken = date.fromisoformat("19" + match["date"]).isoformat()
    except ValueError:
        taken = ""
    frontal = str(match["pose"] in FRONTAL_POSES)
    return {"subject": match["subject"], "pose": match["pose"], "date": taken, "frontal": frontal}


def without_grey_copies(entries: list[Entry]) -> list[Entry]:
    """Colour FERET's discs also hold the older grey set, which has the same photographs."""
    colour = {
        match.group("subject", "date", "pose")
        for entry in entries
        if (match := _match(_COLOUR, entry.path))
    }
    copies = {
        entry.path: entry
        for entry in entries
        if colour
        and (match := _match(_GREY, entry.path))
        and ("gray_feret" in entry.path.lower() or match.group("subject", "date", "pose") in colour)
    }
    if copies:
        count = counted(len(copies), "grey image")
        notice(f"Left out {count} of FERET, as the colour set repeats them: {some(copies, 3)}")
    return [entry for entry in entries if entry.path not in copies]


def _match(naming: re.Pattern[str], path: str) -> re.Match[str] | None:
    return naming.match(path.rpartition("/")[2].lower())
