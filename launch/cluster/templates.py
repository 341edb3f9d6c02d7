"""The text of the FireWorks files. Every value is quoted for YAML, and then for the shell where it gets there."""

import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ...core.errors import KilnflowError

# FireWorks' own defaults suit jobs that take days: a ping an hour, and lost after four.
FW_CONFIG = {
    "PING_TIME_SECS": 30,
    "RUN_EXPIRATION_SECS": 300,
    "RESERVATION_EXPIRATION_SECS": 3 * 24 * 3600,
    "RAPIDFIRE_SLEEP_SECS": 5,
    "QUEUE_UPDATE_INTERVAL": 1,
    "QSTAT_FREQUENCY": 5,
    "WFLOCK_EXPIRATION_SECS": 60,
    "SORT_FWS": "FIFO",  # finish the first systems before starting the last
    "PRINT_FW_JSON": False,
}
IDLE_LOOPS = 3  # a pilot gives its node back after finding nothing to do this many times


class Site(NamedTuple):
    """What the queue adapters ask Slurm for."""

    cpu_partition: str = "cpu"
    gpu_partition: str = "gpu"
    cores: int = 2
    walltime: str = "02:00:00"
    account: str | None = None


def worker_file(category: str) -> str:
    return "my_fworker.yaml" if category == "cpu" else "my_fworker_gpu.yaml"


def adapter_file(category: str) -> str:
    return "my_qadapter.yaml" if category == "cpu" else "my_qadapter_gpu.yaml"


def to_yaml(comment: str, values: dict[str, Any]) -> str:
    heading = "".join(f"# {line}\n" for line in comment.splitlines())
    return heading + yaml.dump(values, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True)


def worker(category: str, settings: Path | None) -> str:
    comment = f"Takes the {category.upper()} jobs."
    if settings is None:
        comment += " It uses the kilnflow.yaml above its launch folder, unless env has kilnflow_settings."
    env = {"kilnflow_settings": str(settings)} if settings else {}
    return to_yaml(comment, {"name": f"kilnflow-{category}", "category": category, "query": "{}", "env": env})


def adapter(category: str, site: Site, folder: Path, rlaunch: str) -> str:
    """``folder`` holds the other files. One adapter serves `qlaunch` both with and without ``-r``."""
    for value in (site.cpu_partition, site.gpu_partition, site.walltime, site.account):
        if value is not None and not re.fullmatch(r"[\w.,:@+-]+", value):
            raise KilnflowError(f'"{value}" cannot be a Slurm partition, account or time limit.')
    if re.search(r"\n|\$\$", f"{folder}{rlaunch}"):
        raise KilnflowError(f"FireWorks cannot put the path {folder} in a queue script. Use another folder.")
    launch = shlex.join([rlaunch, "-l", str(folder / "my_launchpad.yaml"), "-w", str(folder / worker_file(category))])
    script = [
        f"export FW_CONFIG_FILE={shlex.quote(str(folder / 'FW_config.yaml'))}",
        f"export KILNFLOW_DEVICE={'cuda' if category == 'gpu' else 'cpu'}",
        "work() {",
        '  if [ "$2" != --fw_id ]; then',
        f"    set -- rapidfire --max_loops {IDLE_LOOPS}",
        "  fi",
        f'  {launch} "$@"',
        "}",
    ]
    values = {
        "_fw_name": "CommonAdapter",
        "_fw_q_type": "SLURM",
        "job_name": f"kilnflow-{category}",
        "queue": site.gpu_partition if category == "gpu" else site.cpu_partition,
        "account": site.account,
        "walltime": site.walltime,
        "nodes": 1,
        "ntasks": 1,
        "cpus_per_task": site.cores,
        **({"gres": "gpu:1"} if category == "gpu" else {}),
        "pre_rocket": "\n".join(script) + "\n",
        "rocket_launch": "work singleshot",
    }
    comment = (
        f"Slurm jobs for the {category.upper()} partition. Each is a pilot, which runs job after job,\n"
        "unless `qlaunch -r` has reserved one FireWork for it by adding --fw_id."
    )
    return to_yaml(comment, values)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)
