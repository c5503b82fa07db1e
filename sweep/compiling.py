"""Where numba keeps its compiled kernels, and whether it has any yet."""

import os
import sys
import tempfile
from pathlib import Path

PACKAGE = Path(__file__).parent


def can_write(folder: Path) -> bool:
    """Whether files can be made in a folder, which need not exist yet."""
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    return folder.is_absolute() and nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def provide_kernel_cache() -> None:
    """Give `njit(cache=True)` a folder, as it raises with a read-only install and no home.

    This does not import numba, and changes nothing where numba can manage by itself.
    """
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if sys.platform == "win32" or (chosen and can_write(Path(chosen).absolute())):
        return
    if can_write(_user_cache()):
        return
    if all(can_write(file.with_name("__pycache__")) for file in PACKAGE.rglob("__init__.py")):
        return
    os.environ["NUMBA_CACHE_DIR"] = _private_folder()  # a local Ray's workers inherit it
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()


def has_compiled() -> bool:
    """Whether numba has kept any of the metrics' kernels, which every sweep uses."""
    chosen, beside = os.environ.get("NUMBA_CACHE_DIR"), PACKAGE / "metrics" / "__pycache__"
    if not chosen and can_write(beside):
        return any(beside.glob("*.nbi"))
    return any(Path(chosen or _user_cache()).glob("metrics_*/*.nbi"))


def _user_cache() -> Path:
    linux = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    per_user = "~/Library/Caches" if sys.platform == "darwin" else linux
    # With no home the path stays relative, where `Path.expanduser` would raise.
    return Path(os.path.expanduser(per_user), "numba")  # noqa: PTH111


def _private_folder() -> str:
    """A temporary folder that only this user can write to, as numba runs what it finds there.

    It is the same in every run, unless someone else has taken its name.
    """
    folder = Path(tempfile.gettempdir(), f"sweep-kernels-{os.getuid()}")
    if not os.path.lexists(folder):
        folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid == os.getuid() and not status.st_mode & 0o022 and folder.is_dir():
        return str(folder)
    return tempfile.mkdtemp(prefix=f"{folder.name}-")
