"""An atomate2 force-field Maker as the relaxation stage."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..core.crystal import Crystal
from ..core.documents import Relaxation
from ..core.errors import KilnflowError
from ..core.reference.table import ENERGY_SCALE
from ..core.relaxation.chgnet import CHGNet
from ..core.relaxation.relax import conclude, refusal
from ..core.thermo.corrections import UNCORRECTED_SCALE
from .relax import BaseRelaxMaker

# The scale of the weights that atomate2 loads by default under each name.
_DEFAULT_SCALES = {"CHGNet": ENERGY_SCALE} | dict.fromkeys(
    ("MACE", "MACE_MP_0", "MACE_MPA_0", "MACE_MP_0B3", "SevenNet"), UNCORRECTED_SCALE
)


@dataclass
class ForceFieldStageMaker(BaseRelaxMaker):
    """Runs a ``ForceFieldRelaxMaker`` on one structure after another, with Kilnflow's checks around it.

    ``energy_scale`` is ``"MP2020"``, or ``"MP-uncorrected"`` for a potential trained on the Materials
    Project's raw GGA/GGA+U energies. It may be left out for CHGNet's, MACE's and SevenNet's default weights.
    """

    maker: Any = None
    energy_scale: str | None = None

    def scale(self) -> str:
        has_own_weights = {"model", "path"} & self.maker.calculator_kwargs.keys() and self._is_chgnet
        scale = self.energy_scale or (None if has_own_weights else _DEFAULT_SCALES.get(self.maker.mlff.name))
        if scale is None:
            raise KilnflowError(
                f"The energy scale of {self.maker.force_field_name} is not known, so its E_hull could be wrong. "
                f'Use ForceFieldStageMaker(maker=..., energy_scale="{ENERGY_SCALE}" or "{UNCORRECTED_SCALE}").'
            )
        return scale

    def device(self) -> str:
        return "chosen by atomate2"

    def relax(self, crystals: Iterable[Crystal]) -> Iterator[Relaxation]:
        if self._is_chgnet:
            import_module("chgnet.model")  # if this fails, atomate2 quietly loads a different model
        with redirect_stdout(sys.stderr):
            _ = self.maker.calculator  # a broken installation is an exception, not a row per structure
        outside_domain = CHGNet().outside_domain if self._is_chgnet else lambda formula: None
        for crystal in crystals:
            yield refusal(crystal, outside_domain) or self._relax_one(crystal.right_handed())

    @property
    def _is_chgnet(self) -> bool:
        return self.maker.mlff.name == "CHGNet"

    def _relax_one(self, crystal: Crystal) -> Relaxation:
        try:
            with TemporaryDirectory() as scratch, chdir(scratch), redirect_stdout(sys.stderr):
                task = self.maker.make.original(self.maker, crystal.to_structure())
        except (ValueError, RuntimeError, KeyError, IndexError) as error:
            return Relaxation(
                structure=crystal, status="unsupported", reason=f"{self.maker.name} failed: {error}"[:500]
            )
        output = task.output
        largest_force = float(np.linalg.norm(output.forces, axis=1).max())
        final = Crystal.from_structure(task.structure)
        return conclude(final, output.energy, largest_force, bool(task.is_force_converged), output.n_steps)
