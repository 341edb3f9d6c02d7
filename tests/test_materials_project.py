import gzip
import json
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from helpers import web_server

from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import parse_formula
from kilnflow.core.reference import load_reference, materials_project

KEY = "k" * 32


def thermo(number, composition, energy, **more):
    sizes = {"nsites": 2, "volume": 20.0, "energy_per_atom": energy - 3, "formation_energy_per_atom": energy}
    return {"material_id": f"mp-{number}", "composition": composition, "thermo_type": "GGA_GGA+U"} | sizes | more


THERMO = [
    thermo(1, {"Mg": 2.0}, 0.0),
    thermo(2, {"O": 2.0}, 0.0),
    thermo(3, {"Mg": 1.0, "O": 1.0}, -3.0),
    thermo(4, {"Mg": 1.0, "O": 1.0}, -4.0, deprecated=True),
    thermo(5, {"Mg": 1.0, "O": 2.0}, -2.0, builder_meta={"license": "BY-NC"}),
]
SUMMARIES = [{"material_id": "mp-3", "theoretical": False}]


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("KILNFLOW_CACHE", str(tmp_path))
    monkeypatch.setattr(materials_project, "PAGE", 2)


def api(documents=THERMO, missing=0):
    busy = iter([429, 502])

    def respond(path, headers):
        query = {name: values[0] for name, values in parse_qs(urlsplit(path).query).items()}
        if headers["x-api-key"] != KEY:
            return 401, b"{}"
        if status := next(busy, None):
            return status, b"", {"Retry-After": "0"}
        is_thermo = path.startswith("/materials/thermo/")
        if is_thermo and query["thermo_types"] != "GGA_GGA+U":
            return 400, b""
        listed, skip = documents if is_thermo else SUMMARIES, int(query["_skip"])
        meta = {"total_doc": len(listed) + missing * is_thermo}
        return 200, json.dumps({"data": listed[skip : skip + int(query["_limit"])], "meta": meta}).encode()

    return web_server(respond)


def bucket(path, headers):
    folder = "collections/2025-09-25/thermo/thermo_type=GGA_GGA+U/"
    files = {
        f"{folder}nelements={n}/symmetry_number=225.jsonl.gz": THERMO[part]
        for n, part in ((1, slice(2)), (2, slice(2, 9)))
    }
    files |= {f"{folder}manifest.jsonl.gz": [{}], "collections/2025-09-25/summary/manifest.jsonl.gz": SUMMARIES}
    url = urlsplit(path)
    if "+" in path:  # S3 reads it as a space
        return 404, b""
    if url.path != "/":
        return 200, gzip.compress("\n".join(map(json.dumps, files[unquote(url.path[1:])])).encode())
    query = parse_qs(url.query)
    keys, at = (
        [key for key in files if key.startswith(query["prefix"][0])],
        int(query.get("continuation-token", [0])[0]),
    )
    token = f"<NextContinuationToken>{at + 1}</NextContinuationToken>" if at + 1 < len(keys) else ""
    listing = f"<Contents><Key>{keys[at]}</Key></Contents>{token}"
    return (
        200,
        f'<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{listing}</ListBucketResult>'.encode(),
    )


def check(reference):
    assert len(reference) == 3
    assert reference.get(parse_formula("MgO"))[1:] == (-3.0, 10.0, -6.0, "mp-3", True, None)
    assert load_reference("mp").digest == load_reference(reference.source).digest == reference.digest


def test_the_api_is_paged_retried_and_frozen(monkeypatch, tmp_path):
    monkeypatch.setenv("MP_API_KEY", KEY)
    with api() as url:
        monkeypatch.setenv("KILNFLOW_MP_API", url)
        reference = load_reference("mp")
    check(reference)
    assert KEY.encode() not in gzip.decompress(next(tmp_path.glob("mp/*")).read_bytes())


def test_the_bucket_needs_no_key(monkeypatch):
    with web_server(bucket) as url:
        monkeypatch.setenv("KILNFLOW_MP_BUCKET", url)
        reference = load_reference("mp")
    check(reference)


@pytest.mark.parametrize(
    ("key", "server", "words"),
    [
        ("x" * 32, {}, "refused MP_API_KEY"),
        ("short", {}, "32 letters"),
        (KEY, {"missing": 1}, "5 of 6"),
        (KEY, {"documents": [THERMO[0] | {"thermo_type": "R2SCAN"}]}, "mp-1 is R2SCAN"),
    ],
)
def test_a_failed_download_leaves_nothing(monkeypatch, tmp_path, key, server, words):
    monkeypatch.setenv("MP_API_KEY", key)
    with api(**server) as url, pytest.raises(KilnflowError, match=words) as refusal:
        monkeypatch.setenv("KILNFLOW_MP_API", url)
        load_reference("mp")
    assert key not in str(refusal.value)
    assert not list(tmp_path.glob("mp/*"))
