"""A private MongoDB for FireWorks on one machine. It opens no network port, only a socket that its owner can reach."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import gettempdir
from urllib.parse import quote

import psutil

from ...core.errors import KilnflowError
from ...core.hashing import content_key

FOLDER = "mongodb"
PACKAGE = "mongodb 8.*"
INSTALLATION = Path(sys.prefix) / "share" / "kilnflow-mongodb"
_MAX_SOCKET_PATH = 100  # bytes; the operating system allows little more


def find() -> str | None:
    """The mongod on PATH, or the one that `install` brought."""
    return shutil.which("mongod") or shutil.which("mongod", path=INSTALLATION / "bin")


def install() -> str:
    """`find` a mongod, or install conda-forge's (460 MB, under the SSPL) in this Python environment."""
    if found := find():
        return found
    try:
        import rattler
    except ImportError:
        raise KilnflowError("There is no mongod on PATH. Install MongoDB, or Kilnflow's extra `mongod`.") from None

    async def fetch() -> None:
        records = await rattler.solve(["conda-forge"], [PACKAGE], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, INSTALLATION, show_progress=sys.stderr.isatty())

    print("Installing MongoDB from conda-forge.", file=sys.stderr)
    try:
        asyncio.run(fetch())
    except Exception as error:  # rattler's errors share no base class
        raise KilnflowError(f"Could not install MongoDB from conda-forge: {error}") from error
    return str(INSTALLATION / "bin" / "mongod")


def start(folder: Path) -> str:
    """Start the server whose data are in ``folder``, unless it is running. Returns its URI."""
    socket = _private_folder(folder) / "mongod.sock"
    if len(os.fsencode(socket)) > _MAX_SOCKET_PATH:
        socket = _private_folder(Path(gettempdir()) / f"kilnflow-{content_key(str(folder))[:16]}") / socket.name
    if running(folder) is None:
        socket.unlink(missing_ok=True)
        log = folder / "mongod.log"
        options = [
            "--dbpath",
            folder,
            "--logpath",
            log,
            "--logappend",
            "--bind_ip",
            socket,
            "--nounixsocket",
            "--fork",
        ]
        if subprocess.run([install(), *map(str, options)], capture_output=True, umask=0o077).returncode:
            raise KilnflowError(f"mongod did not start. Its log is {log}.")
    return f"mongodb://{quote(str(socket), safe='')}/kilnflow"


def stop(folder: Path) -> bool:
    """Shut the server down cleanly. Returns whether it was running."""
    if (process := running(folder)) is None:
        return False
    process.terminate()
    deadline = time.monotonic() + 60
    while running(folder) and time.monotonic() < deadline:
        time.sleep(0.05)
    return True


def running(folder: Path) -> psutil.Process | None:
    try:
        process = psutil.Process(int((folder / "mongod.lock").read_text()))
        return process if str(folder) in process.cmdline() else None
    except (FileNotFoundError, ValueError, psutil.Error):
        return None


def _private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise KilnflowError(f"{folder} belongs to another user, so a database there would not be private.")
    folder.chmod(0o700)
    return folder
