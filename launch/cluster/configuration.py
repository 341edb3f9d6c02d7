"""`kilnflow init`: write a campaign's files in the working folder, and check them."""

import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

import yaml
from fireworks import FWorker
from fireworks.user_objects.queue_adapters.common_adapter import CommonAdapter

from ...core.errors import KilnflowError
from ...core.files import atomic_path
from ...core.settings import SETTINGS_FILE, load_settings, settings_from
from ...stores import open_store
from ...stores.mongo import OUTAGE_TIMEOUT_SECONDS, database, is_mongo_uri
from . import mongod, templates
from .launchpad import LAUNCHPAD_FILE, open_launchpad, prepare_launchpad
from .templates import Site, adapter_file, to_yaml, worker_file

DEFAULT_URI = "mongodb://localhost:27017/kilnflow"
_PRIVATE = (SETTINGS_FILE, LAUNCHPAD_FILE)


def init(
    mongo_uri: str | None = None,
    *,
    start_mongod: bool = False,
    site: Site | None = None,
    gpu: bool | None = None,
    force: bool = False,
) -> list[dict[str, Any]]:
    """Write the files that are missing, or all with ``force``, and check them. Returns a row per file.

    Settings already in ``kilnflow.yaml`` are kept. Queue adapters are rewritten when a ``site`` is given.
    """
    folder = Path.cwd()
    settings_file = folder / SETTINGS_FILE
    settings = load_settings()
    if start_mongod and mongo_uri:
        raise KilnflowError("Give --mongo-uri or --start-mongod, not both.")
    uri = mongod.start(folder / mongod.FOLDER) if start_mongod else mongo_uri
    uri = uri or (settings.store if is_mongo_uri(settings.store) else DEFAULT_URI)
    if not is_mongo_uri(uri):
        raise KilnflowError("--mongo-uri must start with mongodb:// or mongodb+srv://.")
    name = database(uri).name

    earlier = (yaml.safe_load(settings_file.read_bytes()) if settings_file.exists() else None) or {}
    if is_mongo_uri(str(earlier.get("store"))) and earlier["store"] != uri and not force:
        raise KilnflowError(f"{SETTINGS_FILE} names another database. Use --force to replace it, or another folder.")
    # What the environment says now is written down, since workers will not have it.
    chosen = settings.model_dump(mode="json", include=settings.model_fields_set - {"device", "cores"})
    values = (
        chosen | earlier | {"store": uri, "cache": str(settings.cache), "gpu": settings.gpu if gpu is None else gpu}
    )
    client_options = {"journal": True, "serverSelectionTimeoutMS": 1000 * OUTAGE_TIMEOUT_SECONDS}
    launchpad = {"host": uri, "name": name, "uri_mode": True, "mongoclient_kwargs": client_options}
    texts = {
        SETTINGS_FILE: to_yaml("Kilnflow's settings. Keep this file private: the store may hold a password.", values),
        LAUNCHPAD_FILE: to_yaml("Keep this file private: the host may hold a password.", launchpad),
        "FW_config.yaml": to_yaml("FireWorks' timings, shortened for jobs that take minutes.", templates.FW_CONFIG),
    }
    rlaunch = str(Path(sysconfig.get_path("scripts")) / "rlaunch")
    for category in ("cpu", "gpu"):
        texts[worker_file(category)] = templates.worker(category, settings_file)
        texts[adapter_file(category)] = templates.adapter(category, site or Site(), folder, rlaunch)

    outdated = {SETTINGS_FILE} if values != earlier else set()
    outdated |= {adapter_file("cpu"), adapter_file("gpu")} if site else set()
    rows = {}
    for file, text in texts.items():
        rewrite = force or file in outdated or not (folder / file).exists()
        if rewrite:
            with atomic_path(folder / file) as partial:
                partial.touch(mode=0o600 if file in _PRIVATE else 0o666)
                partial.write_text(text, encoding="utf-8")
        elif file in _PRIVATE:
            (folder / file).chmod(0o600)
        rows[file] = {"file": file, "action": "written" if rewrite else "kept", "problem": None}

    with settings_from(settings_file):
        open_store(uri).close()
        prepare_launchpad(open_launchpad())
    for category in _categories(bool(values["gpu"])):
        rows[worker_file(category)]["problem"] = _worker_problem(folder / worker_file(category), category)
        rows[adapter_file(category)]["problem"] = _adapter_problem(folder / adapter_file(category))
    return list(rows.values())


def launch_commands() -> str:
    """What to type next, for the working folder's campaign."""
    on_cluster, here = [], []
    for category in _categories(load_settings().gpu):
        files = ["-l", LAUNCHPAD_FILE, "-w", worker_file(category)]
        queue = ["-q", adapter_file(category), "rapidfire", "-m", "20" if category == "cpu" else "2"]
        on_cluster.append(shlex.join(["qlaunch", *files, *queue, "--nlaunches", "infinite"]) + " &")
        here.append(shlex.join(["rlaunch", *files, "rapidfire", "--nlaunches", "infinite"]) + " &")
    lines = ["With Slurm, keep these running (-m limits the jobs in the queue):", *on_cluster]
    lines += ["Or, on this machine alone:", *here]
    return "\n".join(f"  {line}" if line.endswith("&") else line for line in lines)


def _categories(gpu: bool) -> list[str]:
    return ["cpu", "gpu"] if gpu else ["cpu"]


def _worker_problem(path: Path, category: str) -> str | None:
    try:
        taken = FWorker.from_file(str(path)).category
    except Exception as error:  # whatever an edit by hand has caused
        return f"FireWorks cannot read it: {error!r}"
    return None if not taken or category in taken else f"It does not take the category {category}."


def _adapter_problem(path: Path) -> str | None:
    """Slurm's own verdict on the script, which `qlaunch` would hide."""
    try:
        adapter = CommonAdapter.from_file(str(path))
        script = adapter.get_script_str(path.parent)
    except Exception as error:
        return f"FireWorks cannot read it: {error!r}"
    if special := re.search(r"""[;&|<>()`$'"\\]""", str(path.parent)):  # FireWorks' template has an unquoted `cd`
        return f"The shell would act on the {special[0]} in this folder's path. Queue jobs from another folder."
    if adapter.q_type != "SLURM" or not shutil.which("sbatch"):
        return None
    try:
        trial = subprocess.run(["sbatch", "--test-only"], input=script, capture_output=True, text=True, timeout=15)
    except subprocess.TimeoutExpired:
        return "Slurm did not answer."
    return " ".join(trial.stderr.split()) if trial.returncode else None
