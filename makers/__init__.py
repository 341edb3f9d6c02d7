"""One small jobflow Maker per stage.

Jobs pass each other keys; the results themselves go to the store. Where ``make`` takes ``after``, that
is the output of any other job that must succeed first.
"""

from .build import BuildMaker
from .calibrate import FitMaker, RecipeMaker
from .force_field import ForceFieldStageMaker
from .formulas import FormulasMaker
from .generate import GenerateMaker
from .labels import LabelMaker, SampleMaker
from .reference import ReferenceMaker
from .relax import RelaxMaker
from .score import ScoreMaker
from .thermo import PhaseDiagramMaker, ReactionNetworkMaker
from .train import PublishMaker, TrainMaker

__all__ = [
    "BuildMaker",
    "FitMaker",
    "ForceFieldStageMaker",
    "FormulasMaker",
    "GenerateMaker",
    "LabelMaker",
    "PhaseDiagramMaker",
    "PublishMaker",
    "ReactionNetworkMaker",
    "RecipeMaker",
    "ReferenceMaker",
    "RelaxMaker",
    "SampleMaker",
    "ScoreMaker",
    "TrainMaker",
]
