"""What each stage says about a candidate. One bad crystal is a row with a status and a reason."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from .crystal import Crystal

Status = Literal["ok", "unreadable", "unsupported", "unphysical", "unconverged", "no_structure"]
RelaxationStatus = Literal["converged", "unconverged", "unphysical", "unsupported"]


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Row(Document):
    """What every stage passes on. A row that is not ``ok`` goes through the later stages untouched."""

    name: str
    formula: str | None = None
    status: Status = "ok"
    reason: str | None = None

    def carried(self, **changes: Any) -> dict[str, Any]:
        """These four fields, for the next stage's document."""
        return {field: getattr(self, field) for field in Row.model_fields} | changes


class SearchCounts(Document):
    """What became of the structures that a generator proposed for one formula."""

    generated: int = 0
    off_target: int = 0
    rejected: int = 0
    duplicate: int = 0
    kept: int = 0


class Described(Row):
    """A row with what the user or the reference already knows about it."""

    source: Literal["given", "generated", "reference"] = "given"
    formation_energy_per_atom: float | None = Field(None, description="eV/atom, where it was supplied")
    volume_per_atom: float | None = Field(None, description="Å³/atom")
    search: SearchCounts | None = None
    given_scores: dict[str, float] = Field({}, description="by model, from the user's own table")


class Candidate(Described):
    """A material to assess: structures to relax, or an energy and a volume, or just a formula."""

    structures: list[Crystal] = []

    @property
    def starts(self) -> list[Crystal]:
        """The structures to relax."""
        return self.structures if self.status == "ok" else []

    @property
    def is_bare_formula(self) -> bool:
        return self.status == "ok" and not self.structures and self.formation_energy_per_atom is None


class Relaxation(Document):
    """Where one structure ended up. One that could not be evaluated is returned as it came."""

    structure: Crystal
    status: RelaxationStatus
    reason: str | None = None
    energy_per_atom: float | None = Field(None, description="eV/atom, on the potential's scale")
    max_force: float | None = Field(None, description="eV/Å, over atoms and the virial per atom")
    steps: int = 0


class GroundState(Described):
    """The lowest converged structure of a candidate."""

    structure: Crystal | None = None
    energy_per_atom: float | None = Field(None, description="eV/atom, on `energy_scale`")
    energy_scale: str | None = None
    space_group: str | None = None
    space_group_number: int | None = None
    steps: int | None = None
    max_force: float | None = Field(None, description="eV/Å")
    relaxations: dict[RelaxationStatus, int] = Field({}, description="how many starts ended in each way")
    device: str | None = None
    second_opinion_energy_per_atom: float | None = Field(None, description="eV/atom, on the reference's scale")


class DecompositionProduct(Document):
    formula: str
    material_id: str | None
    atom_fraction: float


class Stability(Row):
    """A candidate's place on the 0 K phase diagram of the known phases."""

    formation_energy_per_atom: float | None = Field(None, description="eV/atom")
    volume_per_atom: float | None = Field(None, description="Å³/atom")
    energy_above_hull: float | None = Field(None, description="eV/atom; 0 on or below the hull")
    decomposition_energy: float | None = Field(None, description="eV/atom; negative below the hull")
    decomposition: list[DecompositionProduct] = []
    second_opinion_difference: float | None = Field(None, description="eV/atom; positive if it finds a higher energy")


class Reaction(Document):
    reactants: list[str]
    products: list[str]
    coefficients: list[float] = Field(description="of the reactants, then the products, as written")

    @property
    def reaction(self) -> str:
        terms = [
            _familiar(formula) if coefficient == 1 else f"{coefficient:.4g} {_familiar(formula)}"
            for formula, coefficient in zip(self.reactants + self.products, self.coefficients, strict=True)
        ]
        split = len(self.reactants)
        return f"{' + '.join(terms[:split])} -> {' + '.join(terms[split:])}"


class Route(Reaction):
    """A reaction whose first product is the target. Each list of energies has one value per temperature."""

    dg_rxn: list[float] = Field(description="eV/atom")
    c1: list[float] = Field(description="eV/atom")
    c2: list[float] = Field(description="eV/atom")


def _familiar(formula: str) -> str:
    """Hydroxides as chemists write them: La(OH)3 for LaH3O3."""
    match = re.fullmatch(r"([A-Z][a-z]?\d*)H(\d*)O\2", formula)
    return formula if not match else f"{match[1]}(OH){match[2]}" if match[2] else f"{match[1]}OH"


class Routes(Row):
    """Every route to a candidate. Where there is none, ``reason`` says why."""

    temperatures: list[float] = Field([], description="K")
    routes: list[Route] = []


class Prediction(Document):
    """One model's synthesizability score, in [0, 1], or the reason for none."""

    model: str
    score: float | None = None
    reason: str | None = None
