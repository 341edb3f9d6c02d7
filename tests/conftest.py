import gzip
import json
import os
import socket
import uuid
from pathlib import Path

import pytest
from helpers import SHARED
from hypothesis import settings

from kilnflow.core.crystal import Crystal
from kilnflow.core.formula import ATOMIC_NUMBERS
from kilnflow.core.reference import load_reference
from kilnflow.launch.cluster import mongod
from kilnflow.stores import open_store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def skip_outside_ci(reason):
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI skips nothing")
    pytest.skip(reason)


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No user's settings, an empty cache, and nothing to reach but loopback."""
    folder = tmp_path_factory.mktemp("environment")
    (folder / "slurm.conf").touch()  # without one, Slurm's commands would look for a server in DNS
    connect = socket.socket.connect

    def loopback_only(self, address):
        assert isinstance(address, str) or address[0] in ("127.0.0.1", "::1", "localhost"), address
        return connect(self, address)

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("KILNFLOW_", "SLURM_", "MP_API", "FW_"))]:
            patch.delenv(name)
        patch.setenv("KILNFLOW_CACHE", str(folder / "cache"))
        patch.setenv("KILNFLOW_MIRROR", str(SHARED / "mirror"))
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("PYTHONPATH", str(Path(__file__).parent))
        patch.setattr(socket.socket, "connect", loopback_only)
        yield


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def one_core():
    """For training, whose threads would spin while the other test workers hold the cores."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KILNFLOW_CORES", "1")
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        skip_outside_ci("the papers' data are not at ../shared")
    return SHARED


@pytest.fixture(scope="session")
def mp_reference(shared):
    return load_reference(shared / "data" / "mp_phases.csv.gz")


@pytest.fixture(scope="session")
def bundled():
    return load_reference("bundled")


@pytest.fixture(scope="session")
def paper_materials(shared):
    return json.loads(next(shared.glob("mirror/Bartel-Group/**/gen_mat_pred_gamma.json")).read_text())


@pytest.fixture(scope="session")
def mp_structures(shared):
    with gzip.open(shared / "data" / "mp_structures.jsonl.gz") as stream:
        records = [json.loads(line) for line in stream.readlines()[1::40]]
    return [
        Crystal(numbers=[ATOMIC_NUMBERS[s] for s in r["species"]], lattice=r["lattice"], frac_coords=r["frac_coords"])
        for r in records
    ]


@pytest.fixture(scope="session")
def mongo_server(tmp_path_factory):
    if not mongod.find():
        skip_outside_ci("there is no mongod; `kilnflow mongod install` brings one")
    folder = tmp_path_factory.mktemp("mongod")
    yield mongod.start(folder).removesuffix("kilnflow")
    mongod.stop(folder)


@pytest.fixture
def mongo_uri(mongo_server):
    return f"{mongo_server}test_{uuid.uuid4().hex}"


@pytest.fixture(params=["sqlite", "mongodb"])
def store(request, tmp_path):
    with open_store(
        tmp_path / "test.db" if request.param == "sqlite" else request.getfixturevalue("mongo_uri")
    ) as store:
        yield store
