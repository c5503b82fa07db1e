"""What FERET's file names say."""

import re
from datetime import date

FRONTAL_POSES = ("fa", "fb", "ba", "bj", "bk")

_GREY = re.compile(r"(?P<subject>\d{5})(?P<pose>[a-z]{2})\d{3}[a-z]*_(?P<date>\d{6})(\.|$)")
_COLOUR = re.compile(r"(?P<subject>\d{5})_(?P<date>\d{6})_(?P<pose>[a-z]{2})(_[a-z]+)?(\.|$)")


def feret_cells(path: str) -> dict[str, str] | None:
    """The subject, pose, date and frontal cells of a grey or colour FERET name, else None."""
    name = path.rpartition("/")[2].lower()
    if not (match := _GREY.match(name) or _COLOUR.match(name)):
        return None
    try:
        taken = date.fromisoformat("19" + match["date"]).isoformat()
    except ValueError:
        taken = ""
    frontal = str(match["pose"] in FRONTAL_POSES)
    return {"subject": match["subject"], "pose": match["pose"], "date": taken, "frontal": frontal}
