"""Reads a `TabularMDP` that a user saved with `numpy.savez`."""

import math
import zipfile
from os import PathLike
from typing import Any

import numpy as np

from ots_gym import checks

_REQUIRED, _OPTIONAL = ("transitions", "rewards", "initial"), ("horizon", "terminal")
_BYTES_PER_ENTRY = 8


def read_arguments(path: str | PathLike[str]) -> dict[str, Any]:
    """Return the arrays that are named, in any case, after the constructor's arguments."""
    try:
        with zipfile.ZipFile(path) as archive:
            files = {
                file.filename.removesuffix(".npy").lower(): file for file in archive.infolist()
            }
            if missing := [name for name in _REQUIRED if name not in files]:
                raise ValueError(f"it has no array named {missing[0]!r}, only {sorted(files)}")
            arguments = {}
            for name in files.keys() & {*_REQUIRED, *_OPTIONAL}:
                checks.table_size(name, math.floor(files[name].file_size / _BYTES_PER_ENTRY))
                with archive.open(files[name]) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                arguments[name] = array.item() if name == "horizon" else array
    except (zipfile.BadZipFile, ValueError) as error:
        raise ValueError(f"cannot read an MDP from {path}: {error}") from None
    return arguments
