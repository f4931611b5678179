"""Errors for optional dependencies."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needing(extra: str, feature: str) -> Iterator[None]:
    """Say how to install what the imports in this block lack."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{feature} needs {error.name}: install ots-gym with its `{extra}` extra, "
            f'as in pip install "ots-gym[{extra}]"'
        ) from error
