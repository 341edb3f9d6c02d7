"""Oversized and hostile input, and a disk that is full."""

import csv
import gzip
import io
import json
import lzma
import os
import re
import resource
import tracemalloc
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from helpers import perovskite
from test_real_files import FRAME, NO_OPERATIONS, VESTA_POSCAR

from kilnflow.core.errors import KilnflowError
from kilnflow.core.files import atomic_path, cached_arrays
from kilnflow.core.io import limits
from kilnflow.core.io.inputs import read_candidates
from kilnflow.core.io.output import write_csv
from kilnflow.flows import AssessmentMaker
from kilnflow.launch import api
from kilnflow.launch.cluster import templates
from kilnflow.makers import ScoreMaker
from kilnflow.stores.queries import export
from kilnflow.stores.sqlite import SQLiteStore

MIB = 2**20
CIF = perovskite().to_structure().to(fmt="cif")


def zipped(members):
    with zipfile.ZipFile("set.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return "set.zip"


@contextmanager
def full_disk(room):
    """No file can grow beyond ``room`` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def general_positions(count):
    sites = np.random.default_rng(0).random((count, 3))
    return "".join(f"O 1.0 {x} {y} {z} Uiso ? O\n" for x, y, z in sites)


OVERSIZED = {
    "POSCAR": VESTA_POSCAR.replace("2    2", "2 9999999999"),
    "count.xyz": "9999999999" + FRAME[1:],
    "columns.xyz": FRAME.replace("forces:R:3", "forces:R:9999999999"),
    "symmetry.cif": NO_OPERATIONS.replace("P 63 m c", "F m -3 m") + general_positions(100),
    "operations.cif": CIF.replace("  1  'x, y, z'\n", "  1  'x, y, z'\n" * 2000),
    "sites.json": json.dumps({"lattice": np.eye(3).tolist(), "species": ["O"] * 6000, "frac_coords": []}),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_a_small_file_that_asks_for_a_vast_cell_is_not_expanded(name):
    Path(name).write_text(OVERSIZED[name])
    (row,) = read_candidates(name)
    assert row.status == "unsupported" and re.search("are read|columns|operations", row.reason)


@pytest.mark.parametrize("name", ["a.cif", "a.cif.gz", "a.cif.xz", "set.zip"])
def test_a_file_past_the_limit_is_never_held_in_memory(name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 40 * MIB)
    if name == "set.zip":
        zipped({"a.cif": bytes(41 * MIB)})
    elif name == "a.cif":
        Path(name).touch()
        os.truncate(name, 41 * MIB)
    else:
        piece = gzip.compress(bytes(MIB)) if name.endswith("gz") else lzma.compress(bytes(MIB), preset=0)
        Path(name).write_bytes(piece * 41)
    monkeypatch.setattr(zipfile.ZipExtFile, "MAX_SEEK_READ", MIB)
    tracemalloc.start()
    (row,) = read_candidates(name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "more than 40 MiB" in row.reason and peak < 20 * MIB


def test_a_cif_padded_with_empty_lines_is_read():
    Path("a.cif").write_text(NO_OPERATIONS.replace("loop_", "\n #\n" * 200_000 + "loop_"))
    assert [row.formula for row in read_candidates("a.cif")] == ["ZnO"]


def test_a_large_file_within_the_limit_is_read_whole():
    Path("a.xyz.gz").write_bytes(gzip.compress((FRAME + " " * 5 * MIB + "\n" + FRAME).encode(), 1))
    assert [row.formula for row in read_candidates("a.xyz.gz")] == ["ZnO", "ZnO"]


def test_an_archive_past_its_limits_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_MEMBERS", 3)
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", MIB)
    padded = CIF.encode() + b"#" * (MIB // 2)
    for members, words in [
        ({f"{name}.cif": CIF for name in "abcd"}, "more than 3 members"),
        ({f"{name}.cif": padded for name in "ab"}, "more than 1 MiB"),
        ({f"{name}.cif.gz": gzip.compress(padded) for name in "ab"}, "more than 1 MiB"),
    ]:
        with pytest.raises(KilnflowError, match=words):
            list(read_candidates(zipped(members)))


def test_an_archive_writes_nothing(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    rows = list(read_candidates(zipped({"../a.cif": CIF, f"{tmp_path}/b.cif": CIF})))
    assert [row.formula for row in rows] == ["SrTiO3"] * 2
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["inner", "set.zip"]


def test_too_many_elements_are_a_reason():
    (row,) = api.assess("LiNaKMgCaSrBaTiZrHfO15", reference="bundled", models=[])
    assert row["status"] == "unsupported" and "more than 10 elements" in row["reason"]


def test_names_stay_text_in_stores_queries_and_exports(store):
    names = [
        "$where",
        '{"$ne": null}',
        "=cmd()",
        "a'; DROP TABLE documents; --",
        "$(id)",
        "a\r=1",
        "\ud800",
        "x" * 5000,
    ]
    Path("a.json").write_text(json.dumps(dict.fromkeys(names) | {"good": {"lattice": 1}}))
    api.run(AssessmentMaker(reference="bundled", score=ScoreMaker(models=[])).make("a.json"), store)
    kept = [*names[:5], "a =1", "?", "x" * 1000]
    rows = [row for name in kept for row in export(store, "materials", {"name": name})]
    assert [row["name"] for row in rows] == kept
    write_csv(rows, ["name"], text := io.StringIO())
    assert [name for (name,) in csv.reader(io.StringIO(text.getvalue()))][1:] == [*kept[:2], "'=cmd()", *kept[3:]]


def test_a_queue_script_takes_no_commands_from_its_settings(mongo_uri, monkeypatch):
    with pytest.raises(KilnflowError, match="cannot be a Slurm partition"):
        templates.adapter("cpu", templates.Site(account="a; id"), Path(), "rlaunch")
    Path("a;b").mkdir()
    monkeypatch.chdir("a;b")
    problems = {row["file"]: row["problem"] for row in api.init(mongo_uri)}
    assert "would act on the ;" in problems["my_qadapter.yaml"]


def test_a_full_disk_leaves_the_earlier_file():
    Path("report.html").write_text("earlier")
    with (
        pytest.raises(KilnflowError, match=r"Cannot write report\.html"),
        full_disk(MIB),
        atomic_path(Path("report.html")) as partial,
    ):
        partial.write_bytes(bytes(2 * MIB))
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"report.html": "earlier"}


def test_a_full_disk_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KILNFLOW_CACHE", str(tmp_path))
    with pytest.raises(KilnflowError, match="Cannot write"), full_disk(MIB):
        cached_arrays("a", lambda: {"x": np.zeros(MIB)})
    assert not list(tmp_path.glob("parsed/*"))
    assert cached_arrays("a", lambda: {"x": np.ones(2)})["x"].tolist() == [1, 1]


def test_a_full_disk_leaves_the_store_as_it_was():
    store = SQLiteStore("a.db", "c")
    store.update({"key": "a", "value": "earlier"})
    with pytest.raises(KilnflowError, match="What it held is intact"), full_disk(MIB):
        store.update([{"key": key, "value": "x" * MIB} for key in "ab"])
    store.update({"key": "c", "value": "later"})
    assert [document["value"] for document in SQLiteStore("a.db", "c").query()] == ["earlier", "later"]


def test_a_damaged_store_is_named():
    with SQLiteStore("a.db", "c") as store:
        store.update([{"key": str(number), "value": "x" * 1000} for number in range(200)])
    with Path("a.db").open("r+b") as stream:
        stream.seek(100_000)
        stream.write(bytes(50_000))
    with pytest.raises(KilnflowError, match=r"Cannot read .*a\.db"):
        list(store.query())
