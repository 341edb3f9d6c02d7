import io

import pytest
from helpers import perovskite, rattled

from kilnflow.core.io import structures
from kilnflow.core.io.plain_cif import read_plain_cif


def by_pymatgen(text, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(structures, "read_plain_cif", lambda text: None)
        (candidate,) = structures.structure_reader("a.cif")(text, "a.cif")
    return candidate.structures[0] if candidate.structures else None


def assert_same(ours, theirs):
    assert ours.numbers.tolist() == theirs.numbers.tolist()
    assert ours.lattice == pytest.approx(theirs.lattice, abs=1e-10)
    assert ours.frac_coords == pytest.approx(theirs.frac_coords, abs=1e-12)


def test_pymatgens_and_ases_files_are_read_as_pymatgen_reads_them(mp_structures, monkeypatch):
    for each in [*mp_structures[:25], rattled(perovskite(), 0)]:
        by_ase = io.BytesIO()
        each.to_atoms()[::-1].write(by_ase, format="cif")
        for text in (each.to_structure().to(fmt="cif"), by_ase.getvalue().decode()):
            assert_same(read_plain_cif(text), by_pymatgen(text, monkeypatch))


def test_a_damaged_or_unusual_file_is_left_to_pymatgen(monkeypatch):
    text = perovskite().to_structure().to(fmt="cif")
    changes = [
        ("0.50000000  1\n", "0.50000000  0.5\n"),
        ("  Sr  ", "  Sr2+  "),
        ("0.5000", "0.0000"),
        ("90.0", "170.0"),
    ]
    changes += [("'x, y, z'", "'x, y, z'\n  2  '-x, -y, -z'"), ("3.94000000", "3.94(1)"), ("O3'", "O4'")]
    assert [read_plain_cif(text.replace(*change)) for change in changes] == [None] * len(changes)
    accepted = [text[:end] for end in range(len(text) + 1) if read_plain_cif(text[:end])]
    assert accepted == [text.rstrip(), text]
    assert_same(read_plain_cif(accepted[0]), by_pymatgen(accepted[0], monkeypatch))
