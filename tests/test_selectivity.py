import json
from itertools import combinations

import numpy as np
import pytest
from rxn_network.reactions.computed import ComputedReaction
from rxn_network.reactions.hull import InterfaceReactionHull

from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import CO2, H2O, O2, Formula, parse_formula
from kilnflow.core.reference import Phase, Reference
from kilnflow.core.thermo.conditions import Conditions
from kilnflow.core.thermo.gibbs import free_energy
from kilnflow.core.thermo.interop import to_computed_reaction, to_entry, to_interface_hull
from kilnflow.core.thermo.network import KnownPhases, ReactionNetwork
from kilnflow.core.thermo.routes import find_routes, known_target, network_for
from kilnflow.core.thermo.selectivity import Criteria, rank_routes


def formulas(texts):
    return frozenset(map(parse_formula, texts))


def metrics_by_route(routes, temperatures):
    return {
        (formulas(route.reactants), formulas(route.products), temperature): (route.dg_rxn[t], route.c1[t], route.c2[t])
        for route in routes
        for t, temperature in enumerate(temperatures)
    }


def assert_same_routes(ours, theirs, tolerance):
    assert ours.keys() == theirs.keys()
    for route in theirs:
        assert ours[route] == pytest.approx(theirs[route], abs=tolerance), route


def test_matches_the_papers_program(shared):
    cases = json.loads((shared / "golden" / "selectivity.json").read_text())
    assert len(cases) == 40
    for case in cases:
        reference = Reference.from_phases(Phase(**p | {"formula": parse_formula(p["formula"])}) for p in case["phases"])
        temperatures = sorted({route["temperature"] for route in case["routes"]}) or [900]
        conditions = Conditions(temperatures, [phase["formula"] for phase in case["phases"] if phase["precursor"]])
        found = find_routes(known_target(case["target"], reference), reference, conditions)
        golden = {
            (formulas(r["reactants"]), formulas(r["products"]), r["temperature"]): (r["dg_rxn"], r["c1"], r["c2"])
            for r in case["routes"]
        }
        assert_same_routes(metrics_by_route(found.routes, temperatures), golden, 1e-5)


def their_reactions(reactants, entries):
    """Every reaction of these reactants, by reaction-network's balancing."""
    others = [entry for entry in entries if entry not in reactants]
    for products in [*combinations(others, 1), *combinations(others, 2)]:
        reaction = ComputedReaction.balance(list(reactants), list(products))
        if reaction.balanced and reaction.lowest_num_errors == 0 and reaction.data["num_constraints"] == 1:
            yield reaction


def their_routes(phases, shelf, conditions):
    target, (temperature,) = phases[0].formula, conditions.temperatures
    entries, found = {phase.formula: to_entry(phase, temperature, conditions) for phase in phases}, {}
    allowed = {target, O2, CO2, H2O} | formulas(conditions.by_products)

    def reactions_of(*reactants):
        return list(their_reactions([entries[formula] for formula in reactants], entries.values()))

    for a, b in combinations(shelf, 2):
        with_oxygen = O2 in shelf and O2 not in (a, b)
        reactions = reactions_of(a, b) + (reactions_of(a, b, O2) if with_oxygen and conditions.supplies_oxygen else [])
        sides = {r: [formulas(c.formula for c in side) for side in (r.reactants, r.products)] for r in reactions}
        routes = [r for r in reactions if target in sides[r][1] and sides[r][1] <= allowed]
        reactions += reactions_of(a, O2) + reactions_of(b, O2) if routes and with_oxygen else []
        for route in routes:
            hull = InterfaceReactionHull(entries[a].composition, entries[b].composition, reactions)
            competition = hull.get_primary_competition(route), hull.get_secondary_competition(route)
            found[*sides[route], temperature] = (route.energy_per_atom, *competition)
    return found


def compare_on_random_energies(rng, solids, shelf, **conditions):
    """The first of ``solids`` is the target. Returns our routes, once they have matched."""
    shelf, conditions = list(map(parse_formula, shelf)), Conditions([int(rng.integers(400, 2000))], **conditions)
    listed = dict.fromkeys([*solids, *shelf, O2, CO2, H2O])
    phases = [Phase(formula, rng.uniform(-3.4, -2.4), rng.uniform(10, 20)) for formula in listed]
    ours = ReactionNetwork(KnownPhases(phases, shelf, conditions), phases[0]).routes()
    assert_same_routes(metrics_by_route(ours, conditions.temperatures), their_routes(phases, shelf, conditions), 1e-8)
    return ours


@pytest.mark.parametrize("seed", range(8))
def test_random_systems_match_reaction_network(seed):
    rng = np.random.default_rng(seed)
    drawn = [dict(zip(("Ba", "Ti", "O"), rng.integers(1, (4, 4, 8)).tolist(), strict=True)) for _ in range(4)]
    solids = [*map(Formula.from_amounts, drawn), parse_formula("BaO2")]
    shelf = ["BaO", "BaCO3" if seed % 2 else "Ba(OH)2", "Ti", "TiO2", "O2"]
    compare_on_random_energies(rng, solids, shelf if seed % 4 else shelf[:-1])


@pytest.mark.parametrize(
    ("solids", "shelf", "conditions", "expected"),
    [
        (
            "LiCoO2 Li2CoO3 CoO2 Co3O4",
            "Li2CO3 Li2O CoO O2",
            {"atmosphere": "air"},
            "CoO + 0.5 Li2CO3 + 0.25 O2 -> LiCoO2 + 0.5 CO2",
        ),
        ("BaTiO3 Ba2TiO4 BaTi2O5", "BaCO3 TiO2", {"atmosphere": "CO2=0.5"}, "BaCO3 + TiO2 -> BaTiO3 + CO2"),
        ("YMnO3 NaCl Y2O3 NaYO2 MnClO", "YClO NaMnO2 O2", {"by_products": ["NaCl"]}, "NaMnO2 + YClO -> YMnO3 + NaCl"),
        ("CuInS2 CuIn5S8 InS CuS", "Cu2S In2S3 S", {}, "0.5 Cu2S + 0.5 In2S3 -> InCuS2"),
        ("LiFePO4 Li3PO4 Fe3P2O8 Fe2P2O7 Li2O", "LiPO3 FeO FePO4 Li2CO3 O2", {}, "FeO + LiPO3 -> LiFePO4"),
    ],
    ids=["oxygen uptake", "partial pressure", "metathesis", "sulfide", "quaternary"],
)
def test_extensions_match_reaction_network(solids, shelf, conditions, expected):
    solids = list(map(parse_formula, solids.split()))
    routes = compare_on_random_energies(np.random.default_rng(1), solids, shelf.split(), **conditions)
    assert expected in [route.reaction for route in routes]


@pytest.mark.parametrize("atmosphere", [None, "air"])
def test_routes_convert_to_reaction_networks_objects(bundled, atmosphere):
    conditions = Conditions([900], ["La(OH)3", "La2O3", "Ga2O3", "O2"], atmosphere=atmosphere)
    network = network_for(known_target("LaGaO3", bundled), bundled, conditions)
    assert len(network.routes()) == 2
    for route in network.routes():
        reaction, hull = to_computed_reaction(route, network, 900), to_interface_hull(route, network, 900)
        theirs = hull.get_primary_competition(reaction), hull.get_secondary_competition(reaction)
        assert (reaction.energy_per_atom, *theirs) == pytest.approx((*route.dg_rxn, *route.c1, *route.c2), abs=1e-8)


def best_route(target, reference, **conditions):
    return rank_routes(find_routes(known_target(target, reference), reference, Conditions(**conditions)), Criteria())[0]


def test_figure_1b(mp_reference):
    route = best_route("LaGaO3", mp_reference, temperatures=[723], precursors=["La2O3", "Ga2O3", "O2"])
    assert route["reaction"] == "0.5 Ga2O3 + 0.5 La2O3 -> LaGaO3"
    assert (route["c1"], route["c2"]) == pytest.approx((0.057, 0.055), abs=1e-3)
    assert route["gamma"] == pytest.approx(0.16 * route["dg_rxn"] + 0.56 * route["c1"] + 0.28 * route["c2"])


def test_named_precursors_survive_the_filter_and_unknown_ones_are_named():
    rows = [("Ba", 0), ("Ti", 0), ("O2", 0), ("BaCO3", -2.7), ("TiO2", -2.0), ("Ti2O3", -3.3), ("BaTiO3", -3.5)]
    reference = Reference.from_phases(Phase(parse_formula(f), energy, 12.0, precursor=True) for f, energy in rows)
    found = find_routes(known_target("BaTiO3", reference), reference, Conditions())
    assert (found.routes, found.reason) == ([], "There is no two-precursor route.")
    assert best_route("BaTiO3", reference, precursors=["BaCO3", "TiO2"])["reaction"] == "BaCO3 + TiO2 -> BaTiO3 + CO2"
    with pytest.raises(KilnflowError, match="precursor BaO2"):
        best_route("BaTiO3", reference, precursors=["BaO2", "TiO2"])


@pytest.mark.parametrize("temperature", [250, 2100, float("nan")])
def test_temperatures_outside_the_model_are_refused(temperature):
    with pytest.raises(KilnflowError, match=f"{temperature:g} K is outside 300 to 2000"):
        Conditions([900, temperature])


def test_no_compound_is_dropped_at_the_ends_of_the_range(bundled):
    assert (free_energy(bundled.get(parse_formula("MnO")), [300, 1073, 2000]) < -0.5).all()


def test_an_element_with_no_free_energy_data_is_a_reason(bundled):
    found = find_routes(known_target("Ac2O3", bundled), bundled, Conditions())
    assert not found.routes and "no free-energy data for Ac" in found.reason


def test_verdicts():
    cases = [(0.05, 0.05), (0.1, 0.05), (0.05, 0.1), (0.05, None), (0.2, None), (0, 0, 0.09), (0, 0, 0.11)]
    assert [Criteria().verdict(*case) for case in cases] == [
        "plausible",
        "unstable",
        "unselective",
        "no_route",
        "unstable",
        "plausible",
        "disputed",
    ]
