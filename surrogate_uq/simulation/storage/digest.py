"""A file's content as a digest."""

import hashlib
from functools import lru_cache
from pathlib import Path


def file_digest(path: Path) -> str:
    """The SHA-256 of a file."""
    status = path.stat()
    # An edit within the resolution of mtime goes unseen, so only large files are cached.
    read = _read_digest if status.st_size > 2**20 else _read_digest.__wrapped__
    return read(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _read_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
