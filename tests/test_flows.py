import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import bson
import pytest
from atomate2.forcefields.jobs import ForceFieldRelaxMaker
from helpers import crystal, perovskite, quick_screening, rattled, rock_salt, science, supercell, wait_for
from jobflow import run_locally
from pymatgen.core import Structure

from kilnflow.core.errors import KilnflowError
from kilnflow.core.relaxation.chgnet import CHGNet
from kilnflow.core.thermo.selectivity import Criteria
from kilnflow.flows import AssessmentMaker, ScreeningMaker
from kilnflow.launch import api
from kilnflow.launch.cluster.firetask import to_workflow
from kilnflow.makers import ForceFieldStageMaker, RelaxMaker, ScoreMaker
from kilnflow.stores import open_store
from kilnflow.stores.builders import build
from kilnflow.stores.queries import export
from kilnflow.stores.results import COLLECTIONS, STAGE_COLLECTIONS

pytestmark = pytest.mark.filterwarnings("ignore:Converting a tensor", "ignore:logm result", "ignore::FutureWarning")


def stamps(store, collections=STAGE_COLLECTIONS):
    return {(name, record["key"]): record["created_at"] for name in collections for record in store[name].query()}


def assessed(*inputs, **options):
    return {row["name"]: row for row in api.assess(inputs, reference="bundled", **options)}


def test_screening_fills_the_collections_and_never_repeats_work(store):
    maker = quick_screening(score=ScoreMaker(models=["test_predictors:Density"]))
    rows = api.run(maker.make("La-Nb-O"), store)
    assert [store[name].count() for name in ("materials", "gamma_opt", "scores")] == [3, 3, 3]
    for row in rows:
        structure = Structure.from_dict(row["structure"])
        assert (row["status"], row["chemsys"], row["provenance"]["reference"]["source"]) == ("ok", "La-Nb-O", "bundled")
        assert structure.volume / len(structure) == pytest.approx(row["volume_per_atom"]) == 1 / row["score_density"]
        assert store["gamma_opt"].query_one({"formula": row["formula"]})["gamma_opt"] == row["gamma_opt"]
    assert all(document["schema_version"] == 1 for name in COLLECTIONS for document in store[name].query())

    before = stamps(store)
    assert api.run(maker.make("o-nb-la"), store) == rows and stamps(store) == before
    maker.formulas.count = 4
    assert len(api.run(maker.make("La-Nb-O"), store)) == store["materials"].count() == 4
    assert before.items() < stamps(store).items()


def test_builders_are_incremental_and_recompute_no_chemistry(store):
    api.run(AssessmentMaker(reference="bundled").make(["BaTiO3", "LaNbO4"]), store)
    before = stamps(store)
    assert build(store, Criteria()) == {"gamma_opt": 0, "scores": 0, "materials": 0}
    assert build(store, Criteria(1, 0, 0, max_gamma=-10)) == {"gamma_opt": 2, "scores": 0, "materials": 2}
    assert all(row["gamma_opt"] == row["dg_rxn"] for row in store["gamma_opt"].query())
    assert store["materials"].distinct("verdict") == ["unselective"] and stamps(store) == before


def test_a_bad_query_is_refused_in_words(store):
    api.run(AssessmentMaker(reference="bundled").make("BaTiO3"), store)
    with pytest.raises(KilnflowError, match="below"):
        export(store, "materials", {"gamma_opt": {"$below": 1}})


def test_a_later_model_joins_the_same_row():
    (first,) = assessed(perovskite()).values()
    (second,) = assessed(perovskite(), models=["test_predictors:Density"]).values()
    assert second["key"] == first["key"] and second["score_density"] > 0 and len(api.export("materials")) == 1


def test_other_settings_or_an_edited_reference_are_not_reused():
    def keys(energy, **options):
        rows = ["formula,formation_energy_per_atom,volume_per_atom,energy_per_atom", "Mg,0,23,-1.6", "O,0,13,-4.9"]
        Path("reference.csv").write_text("\n".join([*rows, f"MgO,{energy},9.6,"]))
        (row,) = api.assess(rock_salt(), reference="reference.csv", models=[], **options)
        return row["key"], row["decomposition_energy"]

    (first, distance), (edited, new_distance) = keys(-3.0), keys(-3.1)
    assert len({first, edited, keys(-3.1, fmax=0.05)[0]}) == 3 and new_distance == pytest.approx(distance + 0.1)
    assert open_store()["ground_states"].count() == 2

    flow = AssessmentMaker(reference="reference.csv", score=ScoreMaker(models=[])).make(rock_salt())
    keys(-3.2)
    with pytest.raises(KilnflowError, match="has changed since"):
        api.run(flow, open_store())


@dataclass
class WithAHole(CHGNet):
    def evaluate(self, crystals):
        return [e._replace(energy=e.energy - 0.3 * len(e.forces)) for e in super().evaluate(crystals)]


def test_a_discovery_that_only_one_potential_sees_is_disputed():
    def row(potential):
        return api.run(
            AssessmentMaker(reference="bundled", relax=RelaxMaker(potential=potential)).make(perovskite()), open_store()
        )[0]

    sound, false = row(CHGNet()), row(WithAHole())
    assert (sound["verdict"], false["verdict"]) == ("plausible", "disputed")
    assert false["second_opinion_difference"] == pytest.approx(sound["second_opinion_difference"] + 0.3)


def test_cell_size_and_charge_labels_do_not_matter():
    rows = assessed(rock_salt(), supercell(rock_salt(), 2, 1, 1))
    assert rows["#1"]["energy_per_atom"] == pytest.approx(-6.3139, abs=0.002)
    assert rows["#1"]["energy_above_hull"] < 0.02  # a second MP2020 correction would put it 0.34 below
    assert rows["#1"]["decomposition_energy"] > -0.02
    for field in ("decomposition_energy", "gamma_opt"):
        assert rows["#1"][field] == pytest.approx(rows["#2"][field], abs=1e-4)
    plain = perovskite().to_structure()
    assert assessed(plain) == assessed(plain.copy().add_oxidation_state_by_guess())


def test_every_kind_of_candidate_is_one_row():
    Path("bad.cif").write_text("data_")
    Path("table.csv").write_text("name,formula,formation_energy_per_atom,volume_per_atom\ngiven,Ba2CeO4,-3.2,19.6\n")
    isolated = crystal("Mg O", 15, [[0, 0, 0], [0.5, 0.5, 0.5]])
    rows = assessed(
        isolated, perovskite("Sr", "Po"), "bad.cif", "table.csv", "BaTiO3", "NaScO3", "La0.7Sr0.3MnO2.9", max_atoms=5
    )
    assert {name: (row["status"], row["source"], row["verdict"] is not None) for name, row in rows.items()} == {
        "#1": ("unphysical", "given", False),
        "#2": ("unsupported", "given", False),
        "bad.cif": ("unreadable", "given", False),
        "given": ("ok", "given", True),
        "BaTiO3": ("ok", "reference", True),
        "NaScO3": ("ok", "generated", True),
        "La0.7Sr0.3MnO2.9": ("unsupported", "given", False),
    }
    assert all(row["reason"] for row in rows.values() if row["status"] != "ok")


def test_a_run_killed_with_signal_9_resumes():
    code = """
from helpers import SlowCHGNet, quick_screening
from kilnflow.launch import api
from kilnflow.makers import RelaxMaker
api.run(quick_screening(8, relax=RelaxMaker(potential=SlowCHGNet(brake="brake"))).make("La-Nb-O"), api.open_store())
"""
    Path("brake").touch()
    store = open_store()
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        wait_for(lambda: store["ground_states"].count() or process.poll())
        process.kill()
    Path("brake").unlink()
    finished = stamps(store)
    assert 0 < store["ground_states"].count() < 8
    subprocess.run([sys.executable, "-c", code], check=True)
    assert finished.items() < stamps(store).items() and store["materials"].count() == 8
    uninterrupted = api.run(quick_screening(8).make("La-Nb-O"), open_store("other.db"))
    assert list(science(api.export("materials")).values()) == list(science(uninterrupted).values())


def test_a_flow_runs_under_jobflows_own_runner():
    run_locally(AssessmentMaker(reference="bundled").make("BaTiO3"), log=False, ensure_success=True)
    assert [row["formula"] for row in api.export("materials")] == ["BaTiO3"]


def test_an_atomate2_maker_stands_in_for_the_relax_stage():
    start, theirs = rattled(perovskite(), 0), ForceFieldRelaxMaker(force_field_name="CHGNet")
    flows = [AssessmentMaker(reference="bundled", relax=relax).make(start) for relax in (RelaxMaker(), theirs)]
    first, second = api.run(flows, open_store())
    assert first["key"] != second["key"]
    assert first["formation_energy_per_atom"] == pytest.approx(second["formation_energy_per_atom"], abs=0.004)
    hasty = ForceFieldRelaxMaker(force_field_name="CHGNet", steps=2)
    (row,) = api.run(AssessmentMaker(reference="bundled", relax=hasty).make(start), open_store())
    assert row["status"] == "unconverged" and [path.name for path in Path().glob("*xyz")] == []


def test_a_potential_on_another_energy_scale_is_refused():
    matpes = ForceFieldRelaxMaker(force_field_name="MATPES_R2SCAN")
    for relax in (matpes, ForceFieldStageMaker(maker=matpes, energy_scale="r2SCAN")):
        with pytest.raises(KilnflowError, match="energy scale"):
            ScreeningMaker(relax=relax)


def test_no_firework_comes_near_mongodbs_limit():
    base = supercell(perovskite(), 2, 2, 2)
    flows = AssessmentMaker(reference="bundled").make_batches([rattled(base, seed) for seed in range(2000)])
    sizes = [len(bson.encode(firework.to_db_dict())) for flow in flows for firework in to_workflow(flow).fws]
    assert len(flows) == 4 and max(sizes) < 2.5e6
