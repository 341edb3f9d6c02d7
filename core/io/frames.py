"""Relaxed structures as extended XYZ."""

from typing import IO

from ..documents import Relaxation


def write_frame(stream: IO[str], name: str, relaxation: Relaxation) -> None:
    """Append one frame. A structure with no energy has ``energy_per_atom=nan``."""
    from ase.io.extxyz import write_extxyz

    atoms = relaxation.structure.to_atoms()
    energy = relaxation.energy_per_atom
    atoms.info = {
        "name": " ".join(name.split()),
        "status": relaxation.status,
        "energy_per_atom": float("nan") if energy is None else energy,
        "steps": relaxation.steps,
        **relaxation.model_dump(include={"max_force", "reason"}, exclude_none=True),
    }
    write_extxyz(stream, atoms, write_results=False)
