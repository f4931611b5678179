"""The container of a saved agent: a zip of one JSON file and `.npy` arrays, with no pickle."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from ots_agents.files import replacing

FORMAT, VERSION = "ots-gym agent", 1
_HEADER = "agent.json"

Target = str | os.PathLike[str] | IO[bytes]


def write(target: Target, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Write an archive. A path is replaced atomically, and named as SB3 would name it."""
    if isinstance(target, str | os.PathLike):
        path = Path(target)
        with replacing(path if path.suffix else Path(f"{path}.zip")) as file:
            write(file, header, arrays)
        return
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        header = {"format": FORMAT, "version": VERSION, **header}
        archive.writestr(_HEADER, json.dumps(header, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(source: Target) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and the arrays of an archive. A path may leave out `.zip`."""
    if isinstance(source, str | os.PathLike) and not Path(source).is_file():
        if not Path(f"{source}.zip").is_file():
            raise FileNotFoundError(f"no saved agent at {source} or {source}.zip")
        source = f"{source}.zip"
    try:
        with zipfile.ZipFile(source) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] != FORMAT:
                raise KeyError("format")
            if header["version"] <= VERSION:
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                return header, {name[:-4]: _array(archive, name) for name in names}
    except (KeyError, TypeError):
        raise ValueError(f"{source} is a zip file, but not a saved ots-gym agent") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise ValueError(f"{source} is truncated, damaged or not a saved agent: {error}") from None
    raise ValueError(
        f"{source} has format version {header['version']}, which is newer than this release "
        f"reads ({VERSION}): upgrade ots-gym"
    )


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)
