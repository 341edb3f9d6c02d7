"""Finding and loading the reference that a user names. There is no fallback from one to another."""

import hashlib
import re
from functools import lru_cache
from pathlib import Path

from ..downloads import PinnedFile
from ..errors import KilnflowError
from ..files import cached_arrays
from .readers import read_phases
from .table import Reference, freeze

BUNDLED = "bundled"
BUNDLED_TABLE = Path(__file__).parent / "data" / "bundled.csv.xz"
PAPER_SNAPSHOT = PinnedFile(
    "Bartel-Group/synth_assess",
    "43f0c6b06c850d0857c47185ea37a51926da3628",
    "synth_assess/data/data/mp_solids_data.json",
    "daca723f02cc2e526ae75007b14581ab6e1fcd9b",
)
_PARSER_VERSION = 1  # raise it when a file would be read or frozen differently


def load_reference(source: str | Path = "paper", refresh: bool = False) -> Reference:
    """Load ``"paper"``, ``"bundled"``, ``"mp"`` or a file. Each is parsed once, then read from the cache.

    ``refresh`` takes a new snapshot of the Materials Project, where there is one already.
    """
    if source == "paper":
        path = PAPER_SNAPSHOT.fetch()
    elif source == BUNDLED:
        path = BUNDLED_TABLE
    elif isinstance(source, str) and re.fullmatch(r"mp(@\w+)?", source):
        from .materials_project import snapshot

        path = snapshot(source, refresh)
        source = path.name.removesuffix(".csv.gz")
    else:
        source = path = Path(source).expanduser().absolute()
        if not path.is_file():
            raise KilnflowError(f'There is no reference file {path}. Give a file, "paper", "mp" or "bundled".')
    stat = path.stat()
    return _load(str(source), path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=4)
def _load(source: str, path: Path, _file_version: tuple[int, ...]) -> Reference:
    name = f"reference-{_PARSER_VERSION}-{hashlib.sha256(path.read_bytes()).hexdigest()[:32]}"
    return Reference(source, cached_arrays(name, lambda: freeze(read_phases(path))))
