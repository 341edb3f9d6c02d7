"""How much is read. Each limit is checked before the work that it bounds."""

from ..errors import KilnflowError

MAX_FILE_BYTES = 2**30  # after decompression
MAX_ARCHIVE_BYTES = 2**32  # a zip itself, and all that is unpacked from it
MAX_ARCHIVE_MEMBERS = 1_000_000
MAX_CIF_BYTES = 2**24  # one data block, which may hold the measured reflections too
MAX_SYMMETRY_OPERATIONS = 1536  # the 192 of a face-centred cubic cell, in its 2 × 2 × 2 supercell
MAX_READ_ATOMS = 5000  # above the limit for relaxing, so that a somewhat larger cell still gets its scores
MAX_TEXT_LENGTH = 1000  # characters kept of a name or a reason


class TooLarge(KilnflowError):
    """An input that may be sound, but is past a limit."""


def check_atoms(count: int) -> None:
    if count > MAX_READ_ATOMS:
        raise TooLarge(f"It has {count} atoms; no more than {MAX_READ_ATOMS} are read.")
