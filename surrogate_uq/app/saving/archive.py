"""The file of a saved model: an uncompressed zip of one JSON document and NumPy arrays."""

import io
import json
import os
import zipfile
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ...core.arrays import Array
from ...core.export import replacing
from .migration import migrated
from .tree import Packer, unpack
from .types import SURROGATES

VERSION = 3
_FORMAT = "surrogate_uq model"
_DOCUMENT = "surrogate_uq.json"
_NAME_OFFSET = 30  # where a zip's first member has its name, which survives truncation
# What zipfile, json, NumPy and the constructors raise for content that is not what was written.
_DAMAGE = (
    zipfile.BadZipFile, ValueError, LookupError, TypeError, AttributeError, EOFError, OSError,
    RuntimeError, OverflowError,
)  # fmt: skip


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted surrogate to a file that holds data only.

    An earlier file at `path` stays until the new one is whole.

    Parameters
    ----------
    model
        A fitted surrogate of this package.
    path : path

    Examples
    --------
    >>> import pathlib, tempfile, surrogate_uq as suq
    >>> X = np.linspace(0, 3, 15)[:, None]
    >>> model = suq.GaussianProcessSurrogate(random_state=0).fit(X, np.sin(X[:, 0]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, pathlib.Path(folder, "sine.suq"))
    ...     load(pathlib.Path(folder, "sine.suq")).predict([[np.pi / 2]]).round(3)
    array([1.])
    """
    if type(model) not in SURROGATES.values():
        raise TypeError(
            f"save(model, path) takes a surrogate of this package, got {type(model).__name__}. "
            "Use pickle for a Pipeline, a subclass or another regressor."
        )
    check_is_fitted(model, "fitted_")
    packer = Packer()
    document = {
        "format": _FORMAT,
        "version": VERSION,
        "written_by": version("surrogate_uq"),
        "model": packer(model),
    }
    with replacing(Path(path).expanduser()) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document))
        for place, array in enumerate(packer.arrays):
            with archive.open(zipfile.ZipInfo(f"{place}.npy"), "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def is_saved_model(path: Path) -> bool:
    """Whether the file starts as `save` starts one."""
    with path.open("rb") as file:
        start = file.read(_NAME_OFFSET + len(_DOCUMENT))
    return start.startswith(b"PK") and start[_NAME_OFFSET:] == _DOCUMENT.encode()


def load(path: str | os.PathLike[str]) -> Any:
    """Read a surrogate that `save` wrote. It gives the same predictions and intervals.

    Nothing in the file is run or imported. See `save` for an example.

    Parameters
    ----------
    path : path

    Returns
    -------
    Surrogate
        Fitted, and of the class that was saved.

    Raises
    ------
    ValueError
        If the file is cut short or damaged, is something else, or has a newer format.
    """
    path = Path(path).expanduser()
    if not is_saved_model(path):
        short = path.stat().st_size < _NAME_OFFSET + len(_DOCUMENT)
        raise ValueError(
            f"{path} is {'cut short, or ' * short}not a model that surrogate_uq.save wrote."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            # Stored members cannot take more memory than the file takes on disk.
            if any(member.compress_type for member in archive.infolist()):
                raise ValueError("it was zipped again, with compression")
            document = json.loads(archive.read(_DOCUMENT))
            array = cache(partial(_array, archive))
            if (found := document["version"]) in range(1, VERSION + 1):
                if list(node := document["model"]) != ["surrogate"]:
                    raise ValueError("it holds no surrogate")
                return unpack(node, array) if found == VERSION else migrated(node, found, array)
            found, writer = int(found), str(document["written_by"])
    except _DAMAGE as error:
        raise ValueError(
            f"The saved model {path} is cut short or damaged ({error}). Copy or save it again."
        ) from None
    raise ValueError(
        f"{path} has format {found}, from surrogate_uq {writer:.20}, but this version reads up to "
        f"format {VERSION}. Upgrade surrogate_uq."
    )


def _array(archive: zipfile.ZipFile, place: int) -> Array:
    # Reading a member to its end is what checks its CRC.
    return np.load(io.BytesIO(archive.read(f"{place}.npy")), allow_pickle=False)
