"""Reads a `TabularMDP` that a user saved with `numpy.savez`."""

import difflib
import zipfile
import zlib
from os import PathLike
from typing import Any

import numpy as np

from ots_gym import checks

_REQUIRED = "transitions", "rewards", "initial"
_OPTIONAL = "horizon", "terminal", "layout", "allowed"
_SYNONYMS = {"absorbing": "terminal", "done": "terminal"}
_ALIKE = 0.65  # similarity: "terminal_states" counts as "terminal", "version" not as "horizon"
DAMAGE = (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error)


def read_arguments(path: str | PathLike[str]) -> dict[str, Any]:
    """Return the arrays that are named, in any case, after the constructor's arguments."""
    with zipfile.ZipFile(path) as archive:
        files = _argument_files(archive)
        checks.memory("its arrays", sum(file.file_size for file in files.values()))
        arguments = {}
        for name, file in files.items():
            with archive.open(file) as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
            if name not in ("horizon", "layout"):
                arguments[name] = array
            elif name == "horizon" or array.size == 1:  # a larger `layout` is a user's own map
                arguments[name] = array.item()
    return arguments


def _argument_files(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Find each argument's file. Others are the user's notes, unless they look misspelt."""
    files = {}
    for file in archive.infolist():
        if (name := file.filename.removesuffix(".npy").lower()) in files:
            raise ValueError(f"it has two arrays named {name!r}")
        files[name] = file
    known = (*_REQUIRED, *_OPTIONAL)
    meanings = {name: name for name in known} | _SYNONYMS
    absent = [word for word, name in meanings.items() if name not in files]
    for name in sorted(files.keys() - known):
        if alike := difflib.get_close_matches(name, absent, 1, _ALIKE):
            raise ValueError(f"it has an array named {name!r}: is it {meanings[alike[0]]!r}?")
    if missing := [name for name in _REQUIRED if name not in files]:
        raise ValueError(f"it has no array named {missing[0]!r}, only {sorted(files)}")
    return {name: files[name] for name in known if name in files}
