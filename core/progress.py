"""Progress bars, on stderr."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar once ``items`` have taken a second. A log file is updated less often than a terminal."""
    interval = 0.1 if sys.stderr.isatty() else 15.0
    return tqdm(items, description, total, delay=1.0, mininterval=interval, maxinterval=60, unit="")
