"""The three layouts of a reference file. One bad row refuses the file, since it would bend the hull."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import KilnflowError
from ..formula import Formula, parse_formula
from ..io.tables import find_table
from ..io.text import file_type, read_text
from ..typed_formula import mistyped_oxide
from .table import Phase, check_energy_and_volume

REQUIRED_COLUMNS = ("formula", "formation_energy_per_atom", "volume_per_atom")
_FUNCTIONAL_COLUMNS = ("run_type", "thermo_type", "functional")


def read_phases(path: Path) -> list[Phase]:
    """Read a CSV table, the paper's JSON snapshot, or a JSON list of pymatgen entries."""
    text = read_text(path)
    if file_type(path.name) != ".json":
        phases = list(_from_table(text, path.name))
    else:
        try:
            data = json.loads(text, object_hook=_only_pymatgens_classes)
            phases = list(_from_snapshot(data) if isinstance(data, dict) else _from_entries(data))
        except KilnflowError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError, RecursionError) as error:
            raise KilnflowError(
                f"{path.name} is neither the paper's snapshot nor a list of pymatgen entries ({error!r})."
            ) from error
    if not phases:
        raise KilnflowError(f"{path.name} lists no phases.")
    return phases


def _only_pymatgens_classes(record: dict[str, Any]) -> dict[str, Any]:
    """monty would import and call whatever a file names. Other objects stay dictionaries."""
    if "@module" in record and ("@callable" in record or not str(record["@module"]).startswith("pymatgen.")):
        del record["@module"]
    return record


def _from_table(text: str, name: str) -> Iterator[Phase]:
    table = find_table(text, name, known=(*REQUIRED_COLUMNS, "energy_per_atom"))
    missing = [column for column in REQUIRED_COLUMNS if table is None or column not in table.columns]
    if table is None or missing:
        raise KilnflowError(f"{name} is not a reference table: it has no column {', '.join(missing)}.")
    functional_columns = [column for column in _FUNCTIONAL_COLUMNS if column in table.columns]
    flag_columns = [column for column in ("experimental", "precursor") if column in table.columns]
    for row in table.rows:
        try:
            formula = parse_formula(row.text("formula"))
            if oxide := mistyped_oxide(row.text("formula")):
                raise KilnflowError(f'"{row.text("formula")}" seems to be {oxide}, with a zero for the letter O.')
        except KilnflowError as error:
            raise KilnflowError(f"{row.where}: {error}") from None
        for column in functional_columns:
            _check_functional(f"{row.where} ({row.text('material_id') or formula})", row.text(column))
        energy, volume = row.number("formation_energy_per_atom"), row.number("volume_per_atom")
        yield Phase(
            formula,
            *check_energy_and_volume(row.where, energy, volume),
            row.number("energy_per_atom"),
            row.text("material_id") or None,
            **{column: row.flag(column) for column in flag_columns},
        )


def _from_snapshot(records: dict[str, dict[str, Any]]) -> Iterator[Phase]:
    """The snapshot's ``theoretical`` is null for most rows, so it cannot say what is experimental."""
    for key, record in records.items():
        energy, volume = record["formation_energy_per_atom"], record["volume"] / record["nsites"]
        yield Phase(
            parse_formula(key),
            *check_energy_and_volume(key, energy, volume),
            record.get("energy_per_atom"),
            record.get("material_id"),
            precursor=bool(record.get("tm_precursor")),
        )


def _from_entries(dictionaries: list[dict[str, Any]]) -> Iterator[Phase]:
    from monty.json import MontyDecoder

    entries = [MontyDecoder().process_decoded(dictionary) for dictionary in dictionaries]
    formulas = [parse_formula(entry.composition.element_composition.formula) for entry in entries]
    elements: dict[str, float] = {}
    for entry, formula in zip(entries, formulas, strict=True):
        if len(formula.elements) == 1:
            (symbol,) = formula.elements
            elements[symbol] = min(entry.energy_per_atom, elements.get(symbol, float("inf")))
    for entry, formula in zip(entries, formulas, strict=True):
        where = f"Entry {entry.entry_id or ''} ({formula})"
        _check_entry(where, entry, formula)
        if missing := set(formula.elements) - set(elements):
            raise KilnflowError(f"{where}: the file has no entry for elemental {', '.join(sorted(missing))}.")
        unreacted = sum(elements[symbol] * count for symbol, count in formula.amounts.items()) / formula.atoms
        volume = entry.structure.volume / len(entry.structure)
        yield Phase(
            formula,
            *check_energy_and_volume(where, entry.energy_per_atom - unreacted, volume),
            entry.energy_per_atom,
            str(entry.entry_id) if entry.entry_id else None,
        )


def _check_entry(where: str, entry: Any, formula: Formula) -> None:
    if not hasattr(entry, "structure"):
        raise KilnflowError(f"{where} has no structure, and its volume is needed. Use ComputedStructureEntry.")
    run_type = entry.parameters.get("run_type")
    _check_functional(where, str(run_type or ""))
    if run_type and "O" in formula.elements and len(formula.elements) > 1 and not entry.energy_adjustments:
        raise KilnflowError(
            f"{where} is an uncorrected DFT energy. Apply MaterialsProject2020Compatibility to the entries."
        )


def _check_functional(where: str, functional: str) -> None:
    if not re.fullmatch(r"((gga|pbe)([+_ ]?u)?[_/]?)*", functional.lower()):
        raise KilnflowError(
            f"{where} is marked {functional}. Only GGA and GGA+U energies fit CHGNet's; remove the others."
        )
