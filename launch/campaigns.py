"""From the options of `screen` and `assess` to flows, and from flows to rows or to the LaunchPad."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..core.calibration.recipes import load_recipes, ternary_oxide_systems
from ..core.errors import KilnflowError, PartialFailure
from ..core.formula import chemsys, parse_system
from ..core.generation.formulas import MAX_CELL_ATOMS, MAX_COEFFICIENT
from ..core.generation.generator import GENERATORS
from ..core.io.inputs import Input
from ..core.plugins import load_plugin
from ..core.relaxation.relax import FMAX, MAX_STEPS
from ..core.settings import load_settings
from ..core.thermo.conditions import Conditions
from ..core.thermo.selectivity import Criteria
from ..flows import AssessmentMaker, ScreeningMaker
from ..makers import BuildMaker, FormulasMaker, GenerateMaker, ReactionNetworkMaker, RelaxMaker, ScoreMaker
from ..stores import open_store
from ..stores.queries import materials_by_key
from . import local

Rows = list[dict[str, Any]]
logger = logging.getLogger(__name__)


def screen(
    systems: str | Iterable[str] | None = None,
    *,
    systems_of: str | Path | None = None,
    formulas: int = 50,
    rank: str | None = None,
    seed: int = 0,
    max_coefficient: int = MAX_COEFFICIENT,
    max_atoms: int = MAX_CELL_ATOMS,
    store: str | Path | None = None,
    submit: bool = False,
    **options: Any,
) -> Rows:
    """Draw new formulas in each system and assess them. ``options`` are those of `stages`.

    ``systems_of`` adds every ternary oxide system of a set of recipes, as `load_recipes` names it. With ``rank``, a
    model such as ``kiln``, the formulas are those that it scores best and not a random draw.
    Returns the ranked materials or, with ``submit``, what was sent to the LaunchPad. If some systems
    cannot be screened the others still are, and `PartialFailure` then carries their rows.
    """
    typed = [] if systems is None else [systems] if isinstance(systems, str) else systems
    names = [chemsys(parse_system(text)) for text in typed]
    names = list(dict.fromkeys(names + (ternary_oxide_systems(load_recipes(systems_of).recipes) if systems_of else [])))
    if not names:
        raise KilnflowError("Name at least one system, such as La-Nb-O.")
    maker = ScreeningMaker(
        formulas=FormulasMaker(
            count=formulas, seed=seed, max_coefficient=max_coefficient, max_atoms=max_atoms, rank=rank
        ),
        **stages(seed=seed, max_atoms=max_atoms, **options),
    )
    reference = maker.prepare()
    accepted, problems = [], []
    for name in names:
        try:
            maker.check_system(name.split("-"), reference)
            accepted.append(name)
        except KilnflowError as error:
            problems.append(str(error))
    if not accepted:
        raise KilnflowError("\n".join(dict.fromkeys(problems)))
    for problem in problems:
        logger.warning("%s The other systems go ahead.", problem)

    if submit:
        from .cluster.submission import submit_screening

        rows = submit_screening(maker, accepted, store)
    else:
        with open_store(store) as results:
            keys = []
            for name in accepted:
                found = local.run_flow(maker.make(name), results)
                if len(found) < formulas:
                    logger.warning("%s has only %d new SMACT-valid formulas.", name, len(found))
                keys += found
            rows = materials_by_key(results, keys)
    if problems:
        raise PartialFailure("\n".join(problems), rows)
    return rows


def assess(
    inputs: Input | Iterable[Input], *, store: str | Path | None = None, submit: bool = False, **options: Any
) -> Rows:
    """The same for your own structures, formulas or energies: one row for each. ``options`` are those of `stages`."""
    flows = AssessmentMaker(**stages(**options)).make_batches(inputs)
    if submit:
        from .cluster.submission import submit as submit_flows

        return submit_flows(flows, store)
    with open_store(store) as results:
        return local.run(flows, results)


def stages(
    reference: str | Path | None = None,
    models: Sequence[str] | None = None,
    generator: str = "search",
    effort: float | None = None,
    seed: int = 0,
    max_atoms: int = MAX_CELL_ATOMS,
    fmax: float = FMAX,
    max_steps: int = MAX_STEPS,
    conditions: Conditions | None = None,
    criteria: Criteria | None = None,
) -> dict[str, Any]:
    """The fields of a flow's Maker. ``models=[]`` skips scoring."""
    search = {} if effort is None else {"effort": effort}
    return {
        "reference": str(reference or load_settings().reference),
        "generate": GenerateMaker(
            generator=load_plugin("generator", generator, GENERATORS, **search), max_atoms=max_atoms, seed=seed
        ),
        "relax": RelaxMaker(fmax=fmax, max_steps=max_steps),
        "reaction_network": ReactionNetworkMaker(conditions=conditions or Conditions()),
        "score": None if models is None else ScoreMaker(models=list(models)),
        "build": BuildMaker(criteria=criteria or Criteria()),
    }
