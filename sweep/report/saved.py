"""`DIR/report/`: replacing it, and knowing which of its files may be shared."""

from collections.abc import Mapping
from typing import Any

from sweep.digest import digest
from sweep.report import PAGE
from sweep.report.singles import Singles
from sweep.report.viewer import with_files_inside
from sweep.storage.stored import Stored
from sweep.storage.summary import SUMMARY_FILE

REPORT = "report"
CONTENTS = "report.json"  # which results the report is of, its files, and those without faces

Files = Mapping[str, bytes]


class SavedReport:
    """The caller holds the folder's lock. Files that a user put in the report are left alone."""

    def __init__(self, stored: Stored) -> None:
        self.stored, self.folder = stored, stored.folder

    def write(self, files: Files, with_faces: Files | None = None) -> None:
        """Replace the report. Where `with_faces` changes a file, the plain one stays beside it."""
        private = {n: data for n, data in (with_faces or {}).items() if files.get(n) != data}
        shared = {name: f"without-faces-{name}" if name in private else name for name in files}
        wanted = {shared[name]: data for name, data in files.items()} | private
        stale = [name for name in self._contents().get("files", []) if name not in wanted]
        # Until it is whole it counts as outdated, so a page with faces is never taken for shared.
        self.folder.write_json(CONTENTS, {"files": [*stale, *wanted]})
        for name in stale:
            if ".." not in name and self.folder.exists(f"{REPORT}/{name}"):
                self.folder.delete(f"{REPORT}/{name}")
        for name, data in wanted.items():
            self.folder.write(f"{REPORT}/{name}", data)
        self.folder.write_json(
            CONTENTS, {"of": self._state(), "files": [*wanted], "shared": shared}
        )

    def ensure(self) -> None:
        """Write the brief report, unless there is a report of these very results."""
        is_current = self._contents().get("of") == self._state()
        if not is_current or not self.folder.exists(f"{REPORT}/{PAGE}"):
            # Every reading command imports this module, and this one would slow it by a tenth.
            from sweep.report.page import Page

            singles = Singles(self.stored, self.stored.answer)
            self.write(Page(self.stored, singles, is_brief=True).files())

    def shared(self) -> dict[str, bytes]:
        """The files that show no face, by their paths among the summary run's artifacts."""
        self.ensure()
        files = {
            name: self.folder.read(f"{REPORT}/{source}")
            for name, source in self._contents()["shared"].items()
            if self.folder.exists(f"{REPORT}/{source}")
        }
        if PAGE in files:
            files[PAGE] = with_files_inside(files[PAGE], files)
        return {f"{REPORT}/{name}": content for name, content in files.items()}

    def _contents(self) -> dict[str, Any]:
        return self.folder.read_json(CONTENTS) or {}

    def _state(self) -> str:
        """A digest of the results, which tells whether the report is still of them."""
        return digest(self.stored.record.finished, self.folder.read(SUMMARY_FILE))
