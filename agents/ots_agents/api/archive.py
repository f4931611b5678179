"""The container of a saved agent: a zip of one JSON file and `.npy` arrays, with no pickle."""

import contextlib
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from ots_agents.files import replacing
from ots_gym import checks

HEADER = "agent.json"

Target = str | os.PathLike[str] | IO[bytes]


def write(target: Target, header: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Write an archive. A path is replaced atomically, and named as SB3 would name it."""
    if isinstance(target, str | os.PathLike):
        path = Path(target)
        with replacing(path if path.suffix else Path(f"{path}.zip")) as file:
            write(file, header, arrays)
        return
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(HEADER, json.dumps(header, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def find(source: Target) -> Target:
    """Return the archive that `source` stands for. A path may leave out `.zip`."""
    if not isinstance(source, str | os.PathLike) or Path(source).is_file():
        return source
    if not Path(f"{source}.zip").is_file():
        raise FileNotFoundError(f"no saved agent at {source} or {source}.zip")
    return f"{source}.zip"


def read(source: Target) -> tuple[Any, dict[str, np.ndarray]]:
    """Return the header and the arrays of an archive, unchecked."""
    with blaming("it is truncated, damaged or not a zip file"):
        archive = zipfile.ZipFile(source)
    with archive:
        if HEADER not in archive.namelist():
            raise ValueError(f"it is a zip file, but not a saved ots-gym agent: it has no {HEADER}")
        checks.memory("its members", sum(member.file_size for member in archive.infolist()))
        with blaming(HEADER):
            header = json.loads(archive.read(HEADER))
        names = (name for name in archive.namelist() if name.endswith(".npy"))
        return header, {name.removesuffix(".npy"): _array(archive, name) for name in names}


@contextlib.contextmanager
def blaming(culprit: Any) -> Iterator[None]:
    """Put a file or a member in front of whatever goes wrong while reading it."""
    try:
        yield
    except PermissionError, FileNotFoundError:
        raise
    except Exception as error:  # damage shows as a dozen types, from zlib, json and NumPy
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{culprit}: {cause}") from error


def member(
    arrays: Mapping[str, Any],
    name: str,
    shape: tuple[int | None, ...],
    low: float = -np.finfo(float).max,
    high: float = np.finfo(float).max,
    whole: bool = False,
) -> np.ndarray:
    """Return an array of numbers in [low, high], or raise. None in `shape` stands for any size."""
    if name not in arrays:
        raise ValueError(f"{name} is missing")
    array = np.asarray(arrays[name])
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {array.dtype}, not numbers")
    fits = (wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True))
    if array.ndim != len(shape) or not all(fits):
        raise ValueError(f"{name} has shape {array.shape}, not {shape}")
    inside = (array >= np.float64(low)) & (array <= np.float64(high))
    checks.require(inside, name, array, f"is outside [{low:g}, {high:g}]")
    if whole:
        checks.require(array % 1 == 0, name, array, "is not a whole number")
    return array


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with blaming(name), archive.open(name) as file:
        return np.lib.format.read_array(file, allow_pickle=False)
