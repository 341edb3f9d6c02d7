"""Pinned, hash-checked, atomic downloads of files that live in public repositories."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import KilnflowError
from .files import atomic_path
from .progress import track
from .settings import load_settings

if TYPE_CHECKING:
    import requests

TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class PinnedFile:
    """One file at one commit of a GitHub repository."""

    repository: str
    commit: str
    path: str
    git_blob: str

    def fetch(self) -> Path:
        """The file's place in the cache. It is downloaded first if it is not there."""
        settings = load_settings()
        location = f"{self.repository}/{self.commit}/{self.path}"
        cached = settings.cache / "downloads" / location
        if not cached.exists():
            source = f"{settings.mirror.rstrip('/')}/{location}"
            content = _read(source)
            if git_blob_id(content) != self.git_blob:
                raise KilnflowError(f"{source} is damaged or is not the pinned file: its hash differs.")
            with atomic_path(cached) as partial:
                partial.write_bytes(content)
        return cached


def git_blob_id(content: bytes) -> str:
    """The hash by which git knows a file's content."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def web_session() -> "requests.Session":
    """An HTTP session that retries, with growing pauses, when a server is busy."""
    import requests
    from urllib3.util import Retry

    retry = Retry(total=5, connect=1, backoff_factor=0.3, status_forcelist=(429, 500, 502, 503, 504))
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
    return session


def download(url: str, destination: Path) -> None:
    """Stream a large file for which no hash is published. It appears only if all that was promised arrives."""
    try:
        with web_session() as session, session.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            if response.status_code != 200 or "html" in response.headers.get("Content-Type", ""):
                raise OSError("the server sent a web page instead")
            with atomic_path(destination) as partial, partial.open("wb") as stream:
                stream.writelines(track(response.iter_content(2**20), f"{destination.name}, MiB"))
    except OSError as error:
        raise KilnflowError(f"Could not get {url} ({error}).") from error


def _read(source: str) -> bytes:
    try:
        if not source.startswith(("http://", "https://")):
            return Path(source).expanduser().read_bytes()
        with web_session() as session:
            response = session.get(source, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        return response.content
    except OSError as error:
        raise KilnflowError(
            f"Could not get {source} ({error}). Run `kilnflow fetch` where there is internet access, "
            "point KILNFLOW_MIRROR at a copy, or use --bundled, which downloads nothing."
        ) from error
