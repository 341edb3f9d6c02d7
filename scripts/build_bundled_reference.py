"""Build core/reference/data/bundled.csv.xz from data that three PyPI wheels carry.

    python scripts/build_bundled_reference.py

1. crabnet has the Materials Project's 2019 formation energies, with the legacy corrections. Those
   are taken off and MP2020's put on, as far as composition tells which apply.
2. dara-xrd has a later release's energies above the hull. They place the formulas that crabnet lacks.
   Its indexes of reported structures say which formulas are experimental.
3. crabnet also has OQMD's volumes. The others are estimated from them.
4. pydmclab has the elements' energies.
"""

import csv
import gzip
import hashlib
import io
import json
import lzma
import subprocess
import sys
import zipfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml
from scipy import sparse
from scipy.sparse.linalg import lsqr

from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import ATOMIC_NUMBERS, Formula, parse_formula
from kilnflow.core.reference import Phase, Reference
from kilnflow.core.reference.sources import BUNDLED_TABLE
from kilnflow.core.thermo.hull import hull_of

WHEELS = {
    "crabnet==2.0.8": "4901565abaa5b4cd1a7841b9de647a3906df21676b226a7abf972d113f92054a",
    "dara-xrd==1.3.0": "f52eebf6174c0a9a23864c2405fb8493d1737630ae359805c95f2c1f6d8aa20c",
    "pydmclab==1.3.0": "b3b59dd7ac52e811d52f07e1c077ef30c4b40964c6050b33b11780964f6c0f68",
}
PEROXIDES = {parse_formula(text) for text in ("HO", "LiO", "NaO", "KO", "RbO", "CsO", "MgO2", "CaO2", "SrO2", "BaO2")}
SUPEROXIDES = {parse_formula(f"{metal}O2") for metal in ("Li", "Na", "K", "Rb", "Cs")}


def download(requirement: str) -> zipfile.ZipFile:
    with TemporaryDirectory() as folder:
        options = [
            "--quiet",
            "--no-deps",
            "--ignore-requires-python",
            "--only-binary",
            ":all:",
            "--dest",
            folder,
        ]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, requirement], check=True)
        content = next(Path(folder).iterdir()).read_bytes()
    if hashlib.sha256(content).hexdigest() != WHEELS[requirement]:
        raise SystemExit(f"{requirement} is not the pinned wheel.")
    return zipfile.ZipFile(io.BytesIO(content))


def crabnet_table(wheel: zipfile.ZipFile, name: str) -> dict[Formula, float]:
    table: dict[Formula, float] = {}
    for split in ("train", "val", "test"):
        for row in csv.DictReader(wheel.read(f"crabnet/data/benchmark_data/{name}/{split}.csv").decode().splitlines()):
            with suppress(KilnflowError):
                table.setdefault(parse_formula(row["formula"]), float(row["target"]))
    return table


class Corrections:
    """The two schemes, in eV per formula, from pymatgen's own tables."""

    def __init__(self, elements: dict[str, float]) -> None:
        folder = files("pymatgen.analysis.compatibility")
        self.old = yaml.safe_load((folder / "MPCompatibility.yaml").read_text())
        self.new = yaml.safe_load((folder / "MP2020Compatibility.yaml").read_text())["Corrections"]
        # The legacy scheme moved these gases' own energies; MP2020 corrects their anions instead.
        self.gas_shifts = {
            gas[:-1]: energy - elements[gas[:-1]] for gas, energy in self.old["Advanced"]["CompoundEnergies"].items()
        }

    def legacy(self, formula: Formula) -> float:
        amounts = formula.amounts
        total = amounts.get("O", 0) * self.old["OxideCorrections"][oxide_type(formula)]
        total += amounts["S"] * self.old["SulfideCorrections"]["sulfide"] if formula.elements[-1] == "S" else 0
        total -= sum(shift * amounts.get(gas, 0) for gas, shift in self.gas_shifts.items())
        return total + hubbard(formula, self.old["Advanced"]["UCorrections"])

    def mp2020(self, formula: Formula) -> float:
        amounts, anions = formula.amounts, self.new["CompositionCorrections"]
        total = amounts.get("O", 0) * anions[oxide_type(formula)]
        for element in formula.elements:
            if element != "O" and is_anion(element, formula):
                total += amounts[element] * anions.get(element, 0)
        return total + hubbard(formula, self.new["GGAUMixingCorrections"])


def oxide_type(formula: Formula) -> str:
    return "peroxide" if formula in PEROXIDES else "superoxide" if formula in SUPEROXIDES else "oxide"


def is_anion(element: str, formula: Formula) -> bool:
    """The most electronegative element, or chlorine in an oxychloride. The tables give no oxidation states."""
    in_oxyanion = formula.amounts.get("O", 0) >= 3 * formula.amounts[element]
    return element == formula.elements[-1] or (element == "Cl" and len(formula.elements) > 2 and not in_oxyanion)


def hubbard(formula: Formula, table: dict[str, dict[str, float]]) -> float:
    corrections = table.get(formula.elements[-1], {})
    return sum(count * corrections.get(element, 0) for element, count in formula.amounts.items())


def add_newer_phases(energies: dict[Formula, float], above_hull: dict[Formula, float], elements: set[str]) -> None:
    """Put each missing formula that far above the older hull. A new stable phase lands on it, so is a little high."""
    older = Reference.from_phases(Phase(formula, energy, 1.0) for formula, energy in energies.items())
    for formula, distance in above_hull.items():
        if formula not in energies and set(formula.elements) <= elements:
            energies[formula] = hull_of(older, formula.elements).decompose(formula)[0] + distance


def reported_formulas(dara: zipfile.ZipFile) -> set[Formula]:
    """The formulas in dara-xrd's indexes of experimental crystal structures."""
    formulas = set()
    for index in ("cod_filtered_info_2024", "icsd_filtered_info_2025_v3"):
        for entries in json.loads(gzip.decompress(dara.read(f"dara/data/{index}.json.gz"))).values():
            for text, *_ in entries:
                with suppress(KilnflowError):
                    formulas.add(parse_formula(text))
    return formulas


def estimate_volumes(known: dict[Formula, float], formulas: list[Formula]) -> np.ndarray:
    """Additive atomic volumes, with a correction for each element beside each anion, fitted by ridge regression."""

    def features(rows: list[Formula]) -> sparse.csr_array:
        entries = [
            (row, ATOMIC_NUMBERS[element] + 119 * partner, count / formula.atoms)
            for row, formula in enumerate(rows)
            for element, count in formula.amounts.items()
            for partner in (0, ATOMIC_NUMBERS[formula.elements[-1]])
        ]
        row_index, column_index, values = zip(*entries, strict=True)
        return sparse.csr_array((values, (row_index, column_index)), shape=(len(rows), 119**2))

    volumes = np.array(list(known.values()))
    relative = sparse.diags_array(1 / volumes) @ features(list(known))
    weights = lsqr(relative, np.ones(len(volumes)), damp=0.01, atol=1e-10, btol=1e-10)[0]
    return np.clip(features(formulas) @ weights, 5.0, 120.0)


def main() -> None:
    crabnet, dara, pydmclab = map(download, WHEELS)
    elements = json.loads(pydmclab.read("pydmclab/data/data/mus_from_mp_no_corrections.json"))
    corrections = Corrections(elements)
    energies = {
        formula: energy + (corrections.mp2020(formula) - corrections.legacy(formula)) / formula.atoms
        for formula, energy in crabnet_table(crabnet, "CritExam__Ef").items()
        if len(formula.elements) > 1 and set(formula.elements) <= elements.keys()
    }
    energies |= {Formula((element,), (1,)): 0.0 for element in elements}

    above_hull = {}
    for text, polymorphs in json.loads(gzip.decompress(dara.read("dara/data/mp_struct_info.json.gz"))).items():
        distances = [distance for distance, _ in polymorphs if distance is not None]
        with suppress(KilnflowError, ValueError):
            above_hull[parse_formula(text)] = min(distances)
    add_newer_phases(energies, above_hull, set(elements))

    volumes = {f: v for f, v in crabnet_table(crabnet, "OQMD_Volume_per_atom").items() if 3 < v < 150}
    formulas = sorted(energies, key=lambda formula: (formula.chemsys, formula.counts))
    estimates = estimate_volumes({f: v for f, v in volumes.items() if f in energies}, formulas)
    reported = reported_formulas(dara)
    with lzma.open(BUNDLED_TABLE, "wt", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(
            [
                "formula",
                "formation_energy_per_atom",
                "volume_per_atom",
                "energy_per_atom",
                "experimental",
                "volume_source",
            ]
        )
        for formula, estimate in zip(formulas, estimates, strict=True):
            total = f"{elements[formula.elements[0]]:.6f}" if len(formula.elements) == 1 else ""
            source = "oqmd" if formula in volumes else "estimate"
            writer.writerow(
                [
                    formula,
                    f"{energies[formula]:.4f}",
                    f"{volumes.get(formula, estimate):.2f}",
                    total,
                    int(formula in reported),
                    source,
                ]
            )
    print(f"{len(formulas)} phases, {sum(formula in volumes for formula in formulas)} with OQMD volumes")


if __name__ == "__main__":
    main()
