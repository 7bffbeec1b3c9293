"""Replace a file only once its new contents are complete."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath) -> None:
    """Raise an `OSError` that says why no file can be put at `path`."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is a folder or a device, not a file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    if not all(os.access(p, os.W_OK) for p in (target.parent, target) if p.exists()):
        raise PermissionError(f"cannot write {path}: permission denied")


@contextmanager
def atomic_write(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` on success and is removed on any failure."""
    check_writable(path)
    target = Path(path).resolve()
    # Not mkstemp, whose files are private. The suffix stays because writers pick a format by it.
    temporary = target.with_name(f".{secrets.token_hex(8)}{Path(path).suffix}")
    temporary.touch(exist_ok=False)
    try:
        mode = (target if target.exists() else temporary).stat().st_mode
        temporary.chmod(mode)
        yield temporary
        temporary.chmod(mode)  # some writers swap in a private file of their own
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
