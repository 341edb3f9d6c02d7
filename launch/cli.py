"""The ``kilnflow`` command."""

import logging
import os
import sys

import typer

from ..core.errors import KilnflowError
from .commands import campaigns, cluster, direct, recipes, report, scores, stored, training

app = typer.Typer(
    help="Which generated crystals can plausibly be made, and from what.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can show local variables, and so a password
    rich_markup_mode=None,
)
for commands in (campaigns, recipes, direct, scores, training, stored, report, cluster):
    app.add_typer(commands.app)


def main() -> None:
    logging.getLogger("kilnflow").addHandler(logging.StreamHandler())
    os.environ.setdefault("SPGLIB_WARNING", "OFF")  # it tells of each tolerance that it tries in vain
    try:
        app()
    except BrokenPipeError:  # as in `kilnflow export materials | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (KilnflowError, OSError) as error:
        sys.exit(f"Error: {error}")
