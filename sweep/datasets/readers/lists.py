"""Colorado State's .srt lists: a line per subject, holding the names of that subject's images."""

from pathlib import Path

from sweep.datasets.entry import Entry
from sweep.datasets.files import NameIndex, read_text, without_extension
from sweep.datasets.problems import Fault, Problems
from sweep.datasets.readers.feret import feret_cells
from sweep.errors import SweepError


def read_list(file: Path, index: NameIndex[Entry], problems: Problems) -> list[tuple[Entry, str]]:
    """Each listed image with its subject: that of a FERET name, or else its line's first name."""
    listed = []
    for line in read_text(file).splitlines():
        names = line.partition("#")[0].split()
        for name in names:
            found = index.find(name)
            if len(found) == 1:
                cells = feret_cells(name) or {"subject": without_extension(names[0])}
                listed.append((found[0], cells["subject"]))
            elif found:
                problems.add(name, several_images(file, found))
            else:
                remedy = "Set data.images to the images' folder, or delete the names."
                problems.add(name, Fault(f"Names in {file.name} without an image", remedy))
    if not listed:
        problems.refuse_if_any()
        raise SweepError(f"{file} lists no images. Write each subject's image names on one line.")
    return listed


def several_images(file: Path, found: list[Entry]) -> Fault:
    """The fault of a name that does not single out one image."""
    return Fault(
        f"Names in {file.name} that fit several images",
        "Write the folder and the extension too, or point at a folder with one copy.",
        f"{found[0].path} and {found[1].path}",
    )
