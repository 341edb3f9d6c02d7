"""The stock programs, as the benchmarks run them."""

import sys
from contextlib import redirect_stdout
from types import SimpleNamespace

from kilnflow.core.formula import CO2, H2O, O2, parse_formula
from kilnflow.core.thermo.conditions import Conditions
from kilnflow.core.thermo.routes import network_for
from kilnflow.core.thermo.selectivity import Criteria
from kilnflow.core.thermo.shelf import on_shelf
from kilnflow.core.thermo.stability import assess_stability

# Ray itself is never imported: starting it contacts cloud metadata addresses. This runs its calls in turn.
sys.modules["ray"] = SimpleNamespace(
    is_initialized=lambda: True,
    cluster_resources=lambda: {"CPU": 2},
    put=lambda value: value,
    get=lambda value: value,
    wait=lambda results, **options: (results[:1], results[1:]),
    remote=lambda function: SimpleNamespace(remote=function),
)


def stock_optimizer(weights="0.3.0", device="cpu"):
    """chgnet's own, on one thread."""
    import torch
    from chgnet.model import CHGNet, StructOptimizer

    torch.set_num_threads(1)
    with redirect_stdout(sys.stderr):
        return StructOptimizer(CHGNet.load(model_name=weights, use_device=device), use_device=device)


def their_gamma(state, reference):
    """Enumerate once, then move the reactions to each temperature, as the paper's program does."""
    from rxn_network.entries.entry_set import GibbsEntrySet
    from rxn_network.enumerators.basic import BasicEnumerator
    from rxn_network.reactions.hull import InterfaceReactionHull

    from kilnflow.core.thermo.interop import to_entry

    target, conditions = parse_formula(state.formula), Conditions()
    phases = network_for(assess_stability(state, reference), reference, conditions).phases
    shelf = [str(p.formula) for p in phases if p.formula != target and p.precursor and on_shelf(p, reference)]
    entries = GibbsEntrySet([to_entry(phase, 600) for phase in phases])
    enumerated = BasicEnumerator(precursors=shelf, quiet=True).enumerate(entries)

    def formulas(compositions):
        return frozenset(parse_formula(composition.formula) for composition in compositions)

    gammas = []
    for temperature in conditions.temperatures:
        by_pair = {}
        for reaction in enumerated.set_new_temperature(int(temperature)):
            by_pair.setdefault(formulas(reaction.reactants), []).append(reaction)
        for pair, reactions in by_pair.items():
            oxidations = [] if O2 in pair else [r for p in pair for r in by_pair.get(frozenset([p, O2]), [])]
            for route in reactions:
                if len(pair) == 2 and formulas(route.products) - {O2, CO2, H2O} == {target}:
                    hull = InterfaceReactionHull(*route.reactants, reactions + oxidations)
                    competition = hull.get_primary_competition(route), hull.get_secondary_competition(route)
                    gammas.append(Criteria().gamma(route.energy_per_atom, *competition))
    return min(gammas, default=None)
