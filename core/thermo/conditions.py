"""How a target may be made: temperatures, precursors, atmosphere and by-products."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from monty.json import MSONable

from ..errors import KilnflowError
from ..formula import CO2, H2O, O2, Formula, parse_formula
from ..reference import Reference
from ..typed_formula import parse_typed_formula
from .gibbs import check_free_energy_data, check_temperatures

PAPER_TEMPERATURES = (600.0, 900.0, 1200.0, 1500.0, 1800.0)  # K
GASES = (O2, CO2, H2O)

TRACE_PRESSURE = 1e-6  # bar, of a gas that an atmosphere does not name
MIN_OXYGEN_SUPPLY = 1e-3  # bar; less cannot feed a reaction, though it still sets the cost of giving O2 off
ATMOSPHERES = {"air": {"O2": 0.21, "CO2": 4e-4, "H2O": 0.01}, "oxygen": {"O2": 1.0}, "inert": {}}


@dataclass
class Conditions(MSONable):
    """The defaults are the paper's protocol, on which the bound for Γ was calibrated."""

    temperatures: list[float] = field(default_factory=lambda: list(PAPER_TEMPERATURES))  # K
    precursors: list[str] | None = None  # replaces the reference's shelf, unfiltered
    exclude: list[str] = field(default_factory=list)  # taken off the shelf; they still compete
    competitors: str = "all"  # or "experimental"
    atmosphere: str | dict[str, float] | None = None  # a name, "O2=0.2,CO2=1e-4", or pressures in bar by gas
    by_products: list[str] = field(default_factory=list)  # removable solids, such as NaCl

    def __post_init__(self) -> None:
        self.temperatures = check_temperatures(self.temperatures)
        self.precursors = None if self.precursors is None else _canonical(self.precursors)
        self.exclude, self.by_products = _canonical(self.exclude), _canonical(self.by_products)
        self.atmosphere = None if self.atmosphere is None else _partial_pressures(self.atmosphere)
        if self.competitors not in ("all", "experimental"):
            raise KilnflowError(f'The competing phases are "all" or "experimental", not "{self.competitors}".')

    def __hash__(self) -> int:
        return hash(repr(self))

    def pressure(self, gas: Formula) -> float:
        """In bar. The paper's protocol has every gas at standard pressure."""
        return self.atmosphere[str(gas)] if isinstance(self.atmosphere, dict) else 1.0

    @property
    def supplies_oxygen(self) -> bool:
        """Whether an atmosphere was chosen from which solids can take up O2."""
        return self.atmosphere is not None and self.pressure(O2) >= MIN_OXYGEN_SUPPLY and "O2" not in self.exclude

    @property
    def solid_by_products(self) -> list[Formula]:
        return [formula for formula in map(parse_formula, self.by_products) if formula not in GASES]

    def reacting_elements(self, target: Collection[str]) -> set[str]:
        """The target's, the by-products', and any oxygen supplied, which attacks the precursors of a sulfide too."""
        elements = {*target, *(element for solid in self.solid_by_products for element in solid.elements)}
        return elements | {"O"} if self.supplies_oxygen else elements

    def own_shelf(self, target: Collection[str], reference: Reference) -> set[Formula]:
        """Those of the ``precursors`` that can take part. The rest of a lab's inventory need not be known."""
        elements = self.reacting_elements(target)
        usable = elements | {"C", "H"} if "O" in elements else elements
        named = map(parse_formula, set(self.precursors or []) - set(self.exclude))
        shelf = {formula for formula in named if set(formula.elements) <= usable}
        unknown = {formula for formula in shelf if formula not in GASES and reference.get(formula) is None}
        if needed := sorted(str(formula) for formula in unknown if (elements - {"O"}) & set(formula.elements)):
            raise KilnflowError(
                f'Reference "{reference.source}" has no entry for the precursor {", ".join(needed)}. '
                f"To go on without, add --exclude {','.join(needed)}."
            )
        return shelf - unknown

    def check_against(self, reference: Reference) -> None:
        """Refuse what the reference cannot serve, whatever the target."""
        if unknown := [str(formula) for formula in self.solid_by_products if reference.get(formula) is None]:
            raise KilnflowError(f'Reference "{reference.source}" has no entry for the by-product {", ".join(unknown)}.')
        for by_product in self.by_products:
            check_free_energy_data(parse_formula(by_product))
        if self.competitors == "experimental" and not reference.flags_experimental:
            raise KilnflowError(f'Reference "{reference.source}" does not say which phases are experimental.')


def _canonical(formulas: list[str]) -> list[str]:
    return sorted({str(parse_typed_formula(text)) for text in formulas})


def _partial_pressures(atmosphere: str | dict[str, float]) -> dict[str, float]:
    try:
        if isinstance(atmosphere, str) and atmosphere.lower() not in ATMOSPHERES:
            pairs = [(gas, float(value)) for gas, value in (re.split("[=:]", part) for part in atmosphere.split(","))]
        else:
            pairs = list((ATMOSPHERES[atmosphere.lower()] if isinstance(atmosphere, str) else atmosphere).items())
    except ValueError:
        raise KilnflowError(
            f'The atmosphere is {", ".join(ATMOSPHERES)} or pressures in bar as in O2=0.2,CO2=1e-4; not "{atmosphere}".'
        ) from None
    pressures = dict.fromkeys(map(str, GASES), TRACE_PRESSURE)
    for gas, pressure in pairs:
        if gas.strip().upper() not in pressures or not 0 < pressure < math.inf:
            raise KilnflowError(f"{gas}={pressure}: an atmosphere gives positive pressures of O2, CO2 and H2O.")
        pressures[gas.strip().upper()] = float(pressure)
    return pressures
