"""Zip archives. Their members are read in memory, and never written anywhere."""

import zipfile
from pathlib import Path

from ..errors import KilnflowError
from . import limits


def open_archive(path: Path) -> zipfile.ZipFile:
    check_archive_size(path, path.stat().st_size)
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise KilnflowError(f"{path} is not a readable zip archive: {error}.") from error
    if len(archive.infolist()) > limits.MAX_ARCHIVE_MEMBERS:
        archive.close()
        raise limits.TooLarge(f"{path} has more than {limits.MAX_ARCHIVE_MEMBERS:,} members. Split it.")
    return archive


def check_archive_size(path: Path, size: int) -> None:
    """``size`` is in bytes, packed or unpacked."""
    if size > limits.MAX_ARCHIVE_BYTES:
        raise limits.TooLarge(f"{path} holds more than {limits.MAX_ARCHIVE_BYTES >> 20} MiB. Split it.")
