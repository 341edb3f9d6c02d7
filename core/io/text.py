"""The bytes and the text of users' files."""

import gzip
import lzma
import zlib
from pathlib import Path, PurePath
from typing import IO, Any

from ..errors import KilnflowError
from . import limits

WORKBOOK_TYPES = (".xlsx", ".xlsm")
OTHER_SPREADSHEET_TYPES = (".xls", ".xlsb", ".ods", ".numbers")

_CHUNK = 2**22
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}


def file_type(name: str) -> str:
    """The lower-case suffix, looking past a compression suffix: ``.csv`` for ``a.CSV.gz``."""
    path = PurePath(name.lower())
    return path.with_suffix("").suffix if path.suffix in _DECOMPRESSORS else path.suffix


def read_content(stream: IO[bytes], name: str) -> bytes:
    """All of a file, decompressed if its name says so. A large one is measured before it is held in memory."""
    can_measure = stream.seekable()
    if decompress := _DECOMPRESSORS.get(PurePath(name.lower()).suffix):
        stream = decompress(stream)
    too_large = limits.TooLarge(f"{name} holds more than {limits.MAX_FILE_BYTES >> 20} MiB. Split it.")
    try:
        content = bytearray(stream.read(_CHUNK))
        if len(content) == _CHUNK and can_measure:
            stream.seek(limits.MAX_FILE_BYTES)
            if stream.read(1):
                raise too_large
            stream.seek(_CHUNK)
        while len(content) <= limits.MAX_FILE_BYTES and (chunk := stream.read(_CHUNK)):
            content += chunk
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise KilnflowError(f"{name} is damaged: {error}.") from error
    if len(content) > limits.MAX_FILE_BYTES:
        raise too_large
    return bytes(content)


def read_text(path: Path) -> str:
    """A file's text. That of an Excel workbook is its table, with tabs between the cells."""
    if file_type(path.name) in OTHER_SPREADSHEET_TYPES:
        raise KilnflowError(f"{path.name}: this kind of spreadsheet is not read. Save it as .xlsx or CSV.")
    if file_type(path.name) in WORKBOOK_TYPES:
        from .workbook import read_workbook

        return read_workbook(path)
    with path.open("rb") as stream:
        return decode(read_content(stream, path.name), path.name)


def decode(content: bytes, name: str = "The file") -> str:
    from ftfy import guess_bytes

    try:
        text = guess_bytes(content)[0]
    except UnicodeDecodeError as error:
        raise KilnflowError(f"{name} is damaged: {error}.") from error
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
