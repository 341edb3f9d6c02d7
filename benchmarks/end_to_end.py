"""Formulas per CPU-hour from formula to verdict, beside the same pipeline on stock chgnet and reaction-network.

    python benchmarks/end_to_end.py --reference FILE [--formulas 20] [--peer-formulas 3]

The peer runs our search on the stock network, then its optimizer, its second opinion, and the stock enumerator.
Its hull is ours, and it stores nothing, both of which favour it. The reference must flag its precursors.
"""

import argparse
import os
import warnings
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from common import report, timed
from peers import stock_optimizer, their_gamma

from kilnflow.core.documents import Candidate, GroundState
from kilnflow.core.generation.generator import generate_structures
from kilnflow.core.generation.search import ChargeSearch
from kilnflow.core.reference import load_reference
from kilnflow.core.relaxation.chgnet import CHGNet
from kilnflow.core.relaxation.potential import Evaluation
from kilnflow.core.thermo.stability import assess_stability
from kilnflow.launch import api

SYSTEMS = ["Ca-Mn-O", "K-Ta-O", "Sr-Sn-O"]


@dataclass
class StockPotential(CHGNet):
    calculator: object = None

    def evaluate(self, crystals):
        results = []
        for atoms in (crystal.to_atoms() for crystal in crystals):
            atoms.calc = self.calculator
            virial = atoms.get_stress(voigt=False) * atoms.get_volume()
            results.append(
                Evaluation(float(atoms.get_potential_energy()), atoms.get_forces().astype(float), virial.astype(float))
            )
        return results


def their_pipeline(formula, reference, stock, second_opinion):
    search = ChargeSearch(potential=StockPotential(calculator=stock.calculator))
    (candidate,) = generate_structures([Candidate(name=formula, formula=formula)], search)
    results = [stock.relax(crystal.to_atoms(), verbose=False) for crystal in candidate.structures]
    energy, structure = min(
        ((r["trajectory"].energies[-1] / len(r["final_structure"]), r["final_structure"]) for r in results),
        key=lambda pair: pair[0],
    )
    second_opinion.calculator.model.predict_structure(structure, task="e")
    state = GroundState(
        name=formula,
        formula=formula,
        formation_energy_per_atom=energy - reference.elemental_energy(candidate.structures[0].formula),
        volume_per_atom=structure.volume / len(structure),
    )
    return assess_stability(state, reference).energy_above_hull, their_gamma(state, reference)


def main(arguments):
    os.environ |= {"KILNFLOW_CORES": "1", "KILNFLOW_DEVICE": "cpu"}
    warnings.simplefilter("ignore")
    api.fetch(arguments.reference, models=[])
    with TemporaryDirectory() as folder, timed() as ours:
        rows = api.screen(
            SYSTEMS, formulas=arguments.formulas, reference=arguments.reference, models=[], store=f"{folder}/a.db"
        )
    report(f"Kilnflow, {len(rows)} formulas; per CPU-hour", f"{ours}; {3600 * len(rows) / ours.cpu:.0f}")

    import rxn_network.enumerators.basic  # noqa: F401  so that its import is not timed

    reference, stock = load_reference(arguments.reference), (stock_optimizer(), stock_optimizer("0.2.0"))
    rows.sort(key=lambda row: (row["chemsys"], row["key"]))
    sample = rows[:: len(rows) // arguments.peer_formulas][: arguments.peer_formulas]
    with timed() as theirs:
        results = [their_pipeline(row["formula"], reference, *stock) for row in sample]
    report(f"stock, {len(sample)} of them; per CPU-hour", f"{theirs}; {3600 * len(sample) / theirs.cpu:.0f}")
    for row, result in zip(sample, results, strict=True):
        report(
            f"{row['formula']}: E_hull and Γ_opt, ours and stock's",
            (row["energy_above_hull"], row["gamma_opt"]),
            result,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reference", default="paper")
    parser.add_argument("--formulas", type=int, default=20, help="in each of three systems")
    parser.add_argument("--peer-formulas", type=int, default=3)
    main(parser.parse_args())
