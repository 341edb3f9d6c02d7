"""Every command as a Python function that returns its rows. Energies are in eV/atom."""

from ..core.errors import KilnflowError, PartialFailure
from ..core.kiln.recipe import KilnRecipe
from ..core.thermo.conditions import Conditions
from ..core.thermo.selectivity import Criteria
from ..core.training.kin import KinTrees
from ..core.training.pu import PUBagging
from ..core.training.qlora import QLoRA
from ..stores import open_store
from .calibration import calibrate
from .campaigns import assess, screen
from .cluster.configuration import init
from .cluster.recovery import recover
from .cluster.status import status
from .cluster.submission import submit, submit_screening
from .direct import fetch, relax
from .local import run
from .recipes import literature, routes
from .report import report
from .reproduction import reproduce
from .scoring import score
from .stored import build, copy, export
from .training import train

__all__ = [
    "Conditions",
    "Criteria",
    "KilnRecipe",
    "KilnflowError",
    "KinTrees",
    "PUBagging",
    "PartialFailure",
    "QLoRA",
    "assess",
    "build",
    "calibrate",
    "copy",
    "export",
    "fetch",
    "init",
    "literature",
    "open_store",
    "recover",
    "relax",
    "report",
    "reproduce",
    "routes",
    "run",
    "score",
    "screen",
    "status",
    "submit",
    "submit_screening",
    "train",
]
