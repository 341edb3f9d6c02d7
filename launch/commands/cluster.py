"""`init`, `status`, `recover` and `mongod`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

from . import options as o

app = Typer()

LostAfter = Annotated[
    float | None, Option(metavar="SECONDS", min=0, help="Silence after which a run is lost. [default: 300]")
]


@app.command()
def init(
    mongo_uri: Annotated[
        str | None, Option(help="The database. KILNFLOW_STORE keeps a password off the command line.")
    ] = None,
    start_mongod: Annotated[bool, Option("--start-mongod", help="Start a private MongoDB in this folder.")] = False,
    gpu: Annotated[bool | None, Option(help="Whether the site has a GPU partition. [default: it has]")] = None,
    cpu_partition: Annotated[str | None, Option(help="[default: cpu]")] = None,
    gpu_partition: Annotated[str | None, Option(help="[default: gpu]")] = None,
    cores: Annotated[int | None, Option(min=1, help="Per Slurm job. [default: 2]")] = None,
    walltime: Annotated[str | None, Option(help="[default: 02:00:00]")] = None,
    account: Annotated[str | None, Option(help="The Slurm account to charge.")] = None,
    force: Annotated[bool, Option("--force", help="Overwrite files that are there already.")] = False,
    output: o.Output = o.Format.table,
) -> None:
    """Write and check the files that FireWorks needs."""
    arguments = dict(locals())
    from ..cluster.configuration import init, launch_commands
    from ..cluster.templates import Site

    site: dict[str, Any] = {field: arguments[field] for field in Site._fields if arguments[field] is not None}
    rows = init(mongo_uri, start_mongod=start_mongod, site=Site(**site) if site else None, gpu=gpu, force=force)
    o.show(rows, output)
    commands = f"\nSend work with `kilnflow screen La-Nb-O --submit`.\n{launch_commands()}"
    print(commands, file=sys.stdout if output == o.Format.table else sys.stderr)
    if any(row["problem"] for row in rows):
        print("\nMend the problems above first, then run `kilnflow init` again to check.", file=sys.stderr)


@app.command()
def status(lost_after: LostAfter = None, output: o.Output = o.Format.table) -> None:
    """Show each system's progress, failures with their cause, and lost runs."""
    from ..cluster.status import status

    rows = status(lost_after)
    o.show(sorted(rows, key=lambda row: row["cause"] is None), output)
    counts = Counter(row["state"] for row in rows)
    summary = ", ".join(f"{count} {state}" for state, count in counts.items()) or "Nothing has been submitted"
    advice = " `kilnflow recover` reruns what is failed or lost." if {"failed", "lost"} & set(counts) else ""
    print(f"{summary}.{advice}", file=sys.stdout if output == o.Format.table else sys.stderr)


@app.command()
def recover(lost_after: LostAfter = None, output: o.Output = o.Format.table) -> None:
    """Rerun jobs that were lost or fizzled. Finished work is kept."""
    from ..cluster.recovery import recover

    o.show(recover(lost_after), output)


@app.command()
def mongod(action: Annotated[Literal["start", "stop", "install"], Argument()]) -> None:
    """Start or stop this folder's private MongoDB, or just install the program."""
    from ..cluster import mongod

    folder = Path.cwd() / mongod.FOLDER
    if action == "stop":
        print("Stopped." if mongod.stop(folder) else "It was not running.")
    else:
        print(mongod.start(folder) if action == "start" else mongod.install())
