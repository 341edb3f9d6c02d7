"""Today's GGA/GGA+U data from the Materials Project, frozen in the cache.

MP's default energies mix in r2SCAN and do not fit CHGNet, so only ``GGA_GGA+U`` is ever asked for.
With ``MP_API_KEY`` set the data come from the API, and otherwise from the open-data bucket.
"""

import csv
import datetime
import gzip
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import requests

from ..downloads import TIMEOUT_SECONDS, web_session
from ..errors import KilnflowError
from ..files import atomic_path
from ..progress import track
from ..settings import load_settings
from .readers import REQUIRED_COLUMNS

THERMO_TYPE = "GGA_GGA+U"
BUCKET_RELEASE = "2025-09-25"  # later releases are published only as Delta tables
PAGE = 1000

Record = dict[str, Any]
_THERMO_FIELDS = (
    "material_id,composition,nsites,volume,energy_per_atom,formation_energy_per_atom,"
    "thermo_type,deprecated,builder_meta"
)


def snapshot(name: str, refresh: bool) -> Path:
    """The file for ``mp``, which is the latest snapshot, or for ``mp@<time>``, which is that one."""
    folder = load_settings().cache / "mp"
    if name != "mp":
        if not (folder / f"{name}.csv.gz").is_file():
            raise KilnflowError(f"There is no snapshot {name} in {folder}. Do all machines share the cache?")
        return folder / f"{name}.csv.gz"
    existing = sorted(folder.glob("mp@*.csv.gz"))
    if existing and not refresh:
        return existing[-1]
    path = folder / f"mp@{datetime.datetime.now(datetime.UTC):%Y%m%dT%H%M%S}.csv.gz"
    try:
        with web_session() as session:
            key = os.environ.get("MP_API_KEY", "").strip()
            _write(path, *(_from_api(session, key) if key else _from_bucket(session)))
    except requests.RequestException as error:
        raise KilnflowError(f"The download from the Materials Project failed: {error}") from None
    except (
        KeyError,
        TypeError,
        EOFError,
        gzip.BadGzipFile,
        json.JSONDecodeError,
        ElementTree.ParseError,
    ) as error:
        raise KilnflowError(f"The Materials Project's data are not laid out as expected ({error!r}).") from None
    return path


def _write(path: Path, thermo: Iterator[Record], summaries: Iterator[Record]) -> None:
    experimental = {summary["material_id"] for summary in summaries if summary["theoretical"] is False}
    with atomic_path(path) as partial, gzip.open(partial, "wt", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow([*REQUIRED_COLUMNS, "energy_per_atom", "material_id", "experimental"])
        rows = [_row(record, experimental) for record in track(thermo, "Materials Project") if _is_usable(record)]
        if not rows:
            raise KilnflowError(f"The Materials Project returned no {THERMO_TYPE} data.")
        writer.writerows(rows)


def _is_usable(record: Record) -> bool:
    """GNoME's materials are for non-commercial use only; MP's own client leaves them out too."""
    if record["thermo_type"] != THERMO_TYPE:
        raise KilnflowError(f"Asked for {THERMO_TYPE}, but {record['material_id']} is {record['thermo_type']}.")
    restricted = (record.get("builder_meta") or {}).get("license") == "BY-NC"
    return not (restricted or record.get("deprecated") or record["formation_energy_per_atom"] is None)


def _row(record: Record, experimental: set[str]) -> list[Any]:
    """A thermo document's volume is that of the entry whose energy it reports."""
    return [
        "".join(f"{element}{amount:g}" for element, amount in record["composition"].items()),
        record["formation_energy_per_atom"],
        record["volume"] / record["nsites"],
        record["energy_per_atom"],
        record["material_id"],
        record["material_id"] in experimental,
    ]


def _from_api(session: requests.Session, key: str) -> tuple[Iterator[Record], Iterator[Record]]:
    if not (len(key) == 32 and key.isascii() and key.isalnum()):
        raise KilnflowError("MP_API_KEY is not a current key, which has 32 letters and digits.")
    session.headers["x-api-key"] = key
    return (
        _pages(session, "thermo", {"thermo_types": THERMO_TYPE, "_fields": _THERMO_FIELDS}),
        _pages(session, "summary", {"theoretical": "false", "_fields": "material_id,theoretical"}),
    )


def _pages(session: requests.Session, route: str, parameters: dict[str, Any]) -> Iterator[Record]:
    """Every document, or an error: a table with rows missing would give a wrong hull."""
    url, skip, total = f"{load_settings().mp_api}/materials/{route}/", 0, 1
    seen: set[str] = set()
    while skip < total:
        # No redirects, which would hand the key to whichever host they name.
        page = parameters | {"_limit": PAGE, "_skip": skip}
        response = session.get(url, params=page, timeout=TIMEOUT_SECONDS, allow_redirects=False)
        if response.status_code in (401, 403):
            raise KilnflowError(
                "The Materials Project refused MP_API_KEY. Correct it, or unset it to use the open data."
            )
        response.raise_for_status()
        reply = response.json()
        total = reply["meta"]["total_doc"]
        if not reply["data"]:
            break
        skip += len(reply["data"])
        seen.update(record["material_id"] for record in reply["data"])
        yield from reply["data"]
    if len(seen) != total:
        raise KilnflowError(f"The Materials Project sent {len(seen)} of {total} {route} documents. Try again.")


def _from_bucket(session: requests.Session) -> tuple[Iterator[Record], Iterator[Record]]:
    release = f"collections/{BUCKET_RELEASE}"
    keys = (key for key in _list(session, f"{release}/thermo/thermo_type={THERMO_TYPE}/") if key.endswith(".jsonl.gz"))
    thermo = (record for key in keys if "manifest" not in key for record in _lines(session, key))
    return ({"thermo_type": THERMO_TYPE} | record for record in thermo), _lines(
        session, f"{release}/summary/manifest.jsonl.gz"
    )


def _list(session: requests.Session, prefix: str) -> Iterator[str]:
    parameters = {"list-type": "2", "prefix": prefix}
    while True:
        listing = ElementTree.fromstring(_get(session, "", parameters))
        yield from (key.text or "" for key in listing.iterfind("{*}Contents/{*}Key"))
        if not (token := listing.findtext("{*}NextContinuationToken")):
            return
        parameters["continuation-token"] = token


def _lines(session: requests.Session, key: str) -> Iterator[Record]:
    yield from map(json.loads, gzip.decompress(_get(session, quote(key, safe="/="))).splitlines())


def _get(session: requests.Session, path: str, parameters: dict[str, str] | None = None) -> bytes:
    response = session.get(f"{load_settings().mp_bucket}/{path}", params=parameters, timeout=TIMEOUT_SECONDS)
    response.raise_for_status()
    return response.content
