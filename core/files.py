"""Files that appear whole or not at all."""

import errno
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .errors import KilnflowError
from .settings import load_settings


@contextmanager
def atomic_path(destination: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces ``destination`` once the block has succeeded."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f".{secrets.token_hex(4)}.{destination.name}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(destination)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise KilnflowError(f"Cannot write {destination}: {error.strerror}. Any earlier file is intact.") from error
    finally:
        partial.unlink(missing_ok=True)


def cached_arrays(name: str, compute: Callable[[], dict[str, Any]]) -> dict[str, np.ndarray]:
    """Arrays that are slow to derive, kept in the cache under a ``name`` that identifies their source."""
    path = load_settings().cache / "parsed" / f"{name}.npz"
    if not path.exists():
        arrays = compute()
        with atomic_path(path) as partial:
            np.savez(partial, **arrays)
    with np.load(path) as stored:
        return dict(stored)
