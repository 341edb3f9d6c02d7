"""The bytes and the text of users' files."""

import gzip
import lzma
import zlib
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any

from ..errors import KilnflowError

MAX_FILE_BYTES = 2**30  # after decompression
_CHUNK = 2**20
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}


def file_type(name: str) -> str:
    """The lower-case suffix, looking past a compression suffix: ``.csv`` for ``a.CSV.gz``."""
    path = PurePath(name.lower())
    return path.with_suffix("").suffix if path.suffix in _DECOMPRESSORS else path.suffix


def read_content(stream: IO[bytes], name: str) -> bytes:
    """All of a file, decompressed if its name says so."""
    if decompress := _DECOMPRESSORS.get(PurePath(name.lower()).suffix):
        stream = decompress(stream)
    try:
        content = b"".join(islice(iter(lambda: stream.read(_CHUNK), b""), MAX_FILE_BYTES // _CHUNK + 1))
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise KilnflowError(f"{name} is damaged: {error}.") from error
    if len(content) > MAX_FILE_BYTES:
        raise KilnflowError(f"{name} holds more than {MAX_FILE_BYTES >> 20} MiB. Split it.")
    return content


def read_text(path: Path) -> str:
    with path.open("rb") as stream:
        return decode(read_content(stream, path.name))


def decode(content: bytes) -> str:
    from ftfy import guess_bytes

    return guess_bytes(content)[0].removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
