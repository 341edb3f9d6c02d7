"""The lab's choices: shelf, competing phases, atmosphere and by-products."""

from pathlib import Path

import pytest
from helpers import rows_of
from matplotlib.image import imread

from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import parse_formula
from kilnflow.core.io.shelf import read_shelf
from kilnflow.core.reference import Phase, Reference
from kilnflow.core.thermo.routes import find_routes, known_target
from kilnflow.launch import api


def routes(target, reference="bundled", **conditions):
    return api.routes(target, reference=reference, conditions=api.Conditions(**conditions))


def precursors(rows):
    return {formula for row in rows for formula in row["reactants"]}


def test_gas_energies_follow_temperature_and_pressure():
    def by_temperature(temperatures, **more):
        rows = routes("BaTiO3", temperatures=temperatures, precursors=["BaCO3", "TiO2"], **more)
        return {row["temperature"]: 8 * row["dg_rxn"] for row in rows}  # eV per CO2

    standard, diluted = by_temperature([600, 1200]), by_temperature([600, 1200], atmosphere="air")
    assert standard[1200] == by_temperature([1200])[1200]
    assert [diluted[t] - standard[t] for t in (600, 1200)] == pytest.approx([-0.4045, -0.8091], abs=1e-4)


def test_two_solids_take_up_oxygen_only_where_there_is_some():
    shelf = {"precursors": ["Li2CO3", "Co3O4"], "temperatures": [1100]}
    assert routes("LiCoO2", **shelf) == routes("LiCoO2", atmosphere="inert", **shelf) == []
    (air,), (oxygen,) = (routes("LiCoO2", atmosphere=name, **shelf) for name in ("air", {"O2": 1, "CO2": 4e-4}))
    assert air["reaction"] == "0.3333 Co3O4 + 0.5 Li2CO3 + 0.08333 O2 -> LiCoO2 + 0.5 CO2"
    assert oxygen["dg_rxn"] < air["dg_rxn"]
    assert "O2" in precursors(routes("Fe2O3")) - precursors(routes("Fe2O3", atmosphere="inert"))


def test_metathesis_adds_routes_and_leaves_the_others_alone(mp_reference):
    plain, extended = (routes("NaNbO3", mp_reference.source, by_products=salts) for salts in ([], ["KCl"]))
    assert all(row in extended or pytest.approx(row["gamma"]) in [r["gamma"] for r in extended] for row in plain)
    assert "KNbO3 + NaCl -> NaNbO3 + KCl" in {row["reaction"] for row in extended} - {row["reaction"] for row in plain}


def test_exclusions_and_a_shelf_from_a_file():
    assert precursors(routes("BaTiO3")) - precursors(routes("BaTiO3", exclude=["BaCO3"])) == {"BaCO3"}
    Path("shelf.csv").write_text("Formula;Supplier\nBaCO3;A\nTi O2;B\nLa2O3;C\n")
    assert precursors(rows_of("routes", "BaTiO3", "--bundled", "--precursors", "shelf.csv")) == {"BaCO3", "TiO2"}


def test_only_experimental_phases_compete_on_request():
    def c1(flag, competitors):
        rows = [("Mg", 0), ("Ti", 0), ("O2", 0), ("MgO", -3.0), ("TiO2", -3.5), ("MgTiO3", -3.4)]
        phases = [Phase(parse_formula(f), energy, 10.0, experimental=flag) for f, energy in rows]
        reference = Reference.from_phases(
            [*phases, Phase(parse_formula("Mg2TiO4"), -3.6, 10.0, experimental=flag and False)]
        )
        conditions = api.Conditions([900], ["MgO", "TiO2"], competitors=competitors)
        return find_routes(known_target("MgTiO3", reference), reference, conditions).routes[0].c1[0]

    assert c1(True, "experimental") < 0 < c1(True, "all")
    with pytest.raises(KilnflowError, match="does not say which phases are experimental"):
        c1(None, "experimental")


def test_the_rival_and_impurities_of_figure_1b(mp_reference):
    (row,) = routes("LaNb3O9", mp_reference.source, temperatures=[1273], precursors=["La2O3", "Nb2O5", "O2"])
    assert (row["c1"], row["c2"]) == pytest.approx((0.115, 0.186), abs=1.5e-3)
    assert row["competitor"].endswith("-> LaNbO4") and row["impurities"][0] == "LaNbO4"


def test_a_five_cation_target_has_a_hull_distance_and_a_reason():
    Path("a.csv").write_text("formula,formation_energy_per_atom,volume_per_atom\n(MgCoNiCuZn)O5,-1.6,9.6\n")
    (row,) = api.assess("a.csv", reference="bundled")
    assert (
        row["energy_above_hull"] is not None and row["gamma_opt"] is None and "no two-precursor route" in row["reason"]
    )


def test_the_plot_is_drawn():
    rows = api.routes("LaGaO3", reference="bundled", plot="routes.png", plotted_routes=1)
    pixels = imread("routes.png")
    assert rows and ((pixels[..., 0] > 0.8) & (pixels[..., 1] < 0.2)).any()  # the route's red star


def test_literature_recipes_come_with_dois(shared):
    reports = api.literature("Ba Ti O3")
    classic = {report["doi"] for report in reports if report["precursors"] == ["BaCO3", "TiO2"]}
    rows = api.routes("BaTiO3", reference="bundled", with_literature=True)
    assert len(classic) > 20 and all(doi.startswith("10.") for doi in classic)
    assert {row["reaction"]: set(row["dois"]) for row in rows}["BaCO3 + TiO2 -> BaTiO3 + CO2"] == classic


@pytest.mark.parametrize(
    ("conditions", "words"),
    [
        ({"atmosphere": "argon"}, "air, oxygen, inert"),
        ({"atmosphere": "N2=1"}, "N2=1"),
        ({"atmosphere": "O2=0"}, "positive"),
        ({"by_products": ["Na7Cl11"]}, "by-product Na7Cl11"),
        ({"competitors": "some"}, '"some"'),
    ],
)
def test_bad_conditions_are_named(conditions, words):
    with pytest.raises(KilnflowError, match=words):
        routes("BaTiO3", **conditions)


def test_the_papers_materials(mp_reference, paper_materials):
    gammas = {}
    for formula, paper in paper_materials.items():
        target = known_target(
            formula, mp_reference, paper["formation_energy_per_atom"], paper["volume"] / paper["nsites"]
        )
        for route in find_routes(target, mp_reference, api.Conditions()).routes:
            gammas[formula] = min(gammas.get(formula, 9), *map(api.Criteria().gamma, route.dg_rxn, route.c1, route.c2))
    same_side = sum((gamma < 0.1) == (paper_materials[formula]["gamma"] < 0.1) for formula, gamma in gammas.items())
    print(f"{len(gammas)} have a route; {same_side} are on the paper's side of 100 meV/atom")
    assert len(gammas) >= 2660 and same_side >= 0.95 * 2673


def test_a_labs_whole_inventory_serves_as_the_shelf(caplog):
    stock = ["Li2CO3", "α-MnO2", "Mn2O3 (bixbyite)", "LiNO3", "(NH4)6Mo7O24·4H2O", "C6H8O7", "", "Mn(CH3COO)2·4H2O"]
    Path("stock.csv").write_text("Name;Formula\n" + "".join(f"jar {n};{text}\n" for n, text in enumerate(stock)))
    shelf = read_shelf("stock.csv")
    with pytest.raises(KilnflowError, match=r"no entry for the precursor MnH14C4O8\. .* --exclude MnH14C4O8"):
        routes("LiMn2O4", precursors=shelf)
    with pytest.raises(KilnflowError, match="precursor MnH14C4O8"):
        api.screen("Li-Mn-O", reference="bundled", conditions=api.Conditions(precursors=shelf))
    rows = routes("LiMn2O4", precursors=shelf, exclude=["MnH14C4O8"], atmosphere="air")
    assert rows == routes("LiMn2O4", precursors=["Li2CO3", "MnO2", "Mn2O3"], atmosphere="air") != []
    assert "may leave: LiNO3." in caplog.text

    Path("stock.csv").write_text("Name;Formula\nbaria;Ba0\n")
    with pytest.raises(KilnflowError, match=r"stock\.csv, baria: .* zero"):
        read_shelf("stock.csv")
