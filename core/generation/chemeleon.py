"""The paper's generator, Chemeleon, and its successor, through their own classes. Each is an optional extra."""

import hashlib
import shutil
import sys
import tarfile
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from monty.json import MSONable

from ..crystal import Crystal
from ..device import resolve_device
from ..downloads import download
from ..errors import KilnflowError
from ..files import atomic_path
from ..formula import ATOMIC_NUMBERS, Formula
from ..hashing import seed_for
from ..settings import load_settings
from .generator import Request

if TYPE_CHECKING:
    from ase import Atoms

SAMPLES_PER_CELL_SIZE = 10  # at an effort of 1
BATCH_PAIRS = 200_000  # of atoms, which is what the networks' memory grows with

Cell = tuple[Formula, int]  # a formula and how many of it


@dataclass
class Diffusion(MSONable, ABC):
    """``folder`` holds the checkpoints under their published names. Without it they are downloaded once.

    The checkpoints are pickles, so use only ones that you trust. Formulas share batches, and so random
    numbers: a seed repeats its structures for the same list of formulas.
    """

    effort: float = 1.0
    folder: str | None = None
    weights: str | None = None  # their hash, which is filled in so that other weights give other results

    package: ClassVar[str]
    files: ClassVar[tuple[str, ...]]
    heaviest_element: ClassVar[int]

    def __post_init__(self) -> None:
        if not 0 < self.effort <= 100:
            raise KilnflowError("The effort must be above 0 and at most 100.")
        if find_spec(self.package) is None:
            extra = self.package.replace("_", "-")
            raise KilnflowError(f'This generator is an optional extra. In the checkout, run: pip install ".[{extra}]"')
        folder = self.folder or load_settings().chemeleon_checkpoints
        self.effort, self.folder = float(self.effort), folder and str(Path(folder).expanduser().absolute())
        self.weights = self.weights or "-".join(map(_digest, self._paths()))

    @property
    def needs_gpu(self) -> bool:
        return True

    def fetch(self) -> None:
        """Loading also brings the text encoder from the model hub, and shows a bad file before any job waits."""
        _load(type(self), self._paths(), "cpu")

    def generate(self, requests: Sequence[Request]) -> Iterator[list[Crystal]]:
        samples = max(1, round(SAMPLES_PER_CELL_SIZE * self.effort))
        wanted = [[(r.formula, m) for m in r.multiples] * samples * self._knows(r.formula) for r in requests]
        seed = seed_for(0, repr([request.seed for request in requests]))
        sampled = self._sample_all([cell for cells in wanted for cell in cells], seed)
        for cells in wanted:
            yield list(islice(sampled, len(cells)))

    def _sample_all(self, cells: list[Cell], seed: int) -> Iterator[Crystal]:
        import torch

        batches = np.cumsum([(formula.atoms * multiple) ** 2 for formula, multiple in cells]) // BATCH_PAIRS
        for batch in np.unique(batches).tolist():
            model = _load(type(self), self._paths(), resolve_device())
            with torch.no_grad(), torch.random.fork_rng():
                torch.manual_seed(seed + batch)
                structures = self.sample(model, [cells[index] for index in np.flatnonzero(batches == batch)])
            for atoms in structures:  # a diverged sample may have no usable cell; the checks that follow drop it
                frac = atoms.positions @ np.linalg.pinv(np.nan_to_num(atoms.cell.array))
                yield Crystal(numbers=atoms.numbers, lattice=atoms.cell.array, frac_coords=frac).right_handed()

    def _knows(self, formula: Formula) -> bool:
        return max(map(ATOMIC_NUMBERS.__getitem__, formula.elements)) <= self.heaviest_element

    def _paths(self) -> tuple[Path, ...]:
        paths = tuple(
            Path(self.folder or load_settings().cache / "downloads" / self.package) / name for name in self.files
        )
        for path in paths:
            if not path.is_file():
                if self.folder:
                    raise KilnflowError(f"There is no checkpoint {path}.")
                self.download(path)
        return paths

    @staticmethod
    @abstractmethod
    def download(path: Path) -> None: ...

    @staticmethod
    @abstractmethod
    def load_model(paths: tuple[Path, ...], device: str) -> Any: ...

    @staticmethod
    @abstractmethod
    def sample(model: Any, cells: list[Cell]) -> "list[Atoms]": ...


@dataclass
class Chemeleon(Diffusion):
    """The composition model of the paper. It samples the elements too, so some of its output is off target."""

    package = "chemeleon"
    files = ("chemeleon-fksq6cgp.ckpt", "clip-hlfus38h.ckpt")
    heaviest_element = 103

    @staticmethod
    def download(path: Path) -> None:
        file_id = dict(zip(Chemeleon.files, (49891284, 49891287), strict=True))[path.name]
        download(f"{load_settings().figshare}/{file_id}", path)

    @staticmethod
    def load_model(paths: tuple[Path, ...], device: str) -> Any:
        import chemeleon

        return chemeleon.Chemeleon.load_from_checkpoint(paths[0], path_ckpt_clip=paths[1], map_location=device)

    @staticmethod
    def sample(model: Any, cells: list[Cell]) -> "list[Atoms]":
        """The public ``sample`` takes one formula and size at a time; this is the generator behind it."""
        prompts = [" ".join(f"{element}{count}" for element, count in sorted(f.amounts.items())) for f, _ in cells]
        steps = model._sample_generator([formula.atoms * multiple for formula, multiple in cells], prompts)
        return deque(steps, maxlen=1)[0]


@dataclass
class ChemeleonDNG(Diffusion):
    """The successor's structure-prediction model, which keeps the composition fixed."""

    package = "chemeleon_dng"
    files = ("chemeleon_csp_alex_mp_20_v0.0.2.ckpt",)
    heaviest_element = 99

    @staticmethod
    def download(path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            download(f"{load_settings().figshare}/54966305", archive_path := Path(scratch) / "checkpoints.tar.gz")
            try:
                with tarfile.open(archive_path) as archive, atomic_path(path) as partial, partial.open("wb") as copy:
                    member = next(member for member in archive if PurePath(member.name).name == path.name)
                    shutil.copyfileobj(archive.extractfile(member), copy)  # type: ignore[arg-type]
            except (tarfile.TarError, EOFError, StopIteration):
                raise KilnflowError(f"The downloaded archive is damaged, or has no {path.name}.") from None

    @staticmethod
    def load_model(paths: tuple[Path, ...], device: str) -> Any:
        from chemeleon_dng.diffusion.diffusion_module import DiffusionModule

        return DiffusionModule.load_from_checkpoint(paths[0], map_location=device, weights_only=False)

    @staticmethod
    def sample(model: Any, cells: list[Cell]) -> "list[Atoms]":
        numbers = [
            ATOMIC_NUMBERS[e] for f, multiple in cells for e, n in f.amounts.items() for _ in range(n * multiple)
        ]
        sizes = [formula.atoms * multiple for formula, multiple in cells]
        return model.sample(task="csp", atom_types=numbers, num_atoms=sizes, verbose=False)


@lru_cache(maxsize=1)
def _load(kind: type[Diffusion], paths: tuple[Path, ...], device: str) -> Any:
    """In evaluation mode: as loaded, dropout would make the text embedding random."""
    import torch

    # Building the noise schedule draws random numbers.
    with redirect_stdout(sys.stderr), torch.random.fork_rng():
        torch.manual_seed(0)
        return kind.load_model(paths, device).eval()


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
