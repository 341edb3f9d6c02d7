"""The real Chemeleon classes on tiny checkpoints of our own making. They show the plumbing, not sample quality."""

import io
import string
import tarfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from conftest import skip_outside_ci
from helpers import rows_of, web_server

from kilnflow.core.documents import Candidate
from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import parse_formula
from kilnflow.core.generation import chemeleon as adapters
from kilnflow.core.generation.chemeleon import Chemeleon, ChemeleonDNG
from kilnflow.core.generation.generator import Request, generate_structures
from kilnflow.flows import ScreeningMaker
from kilnflow.launch.cluster.firetask import to_workflow
from kilnflow.makers import GenerateMaker

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

ENCODER = "lfoppiano/MatTPUSciBERT"  # Chemeleon accepts only a few names; a folder of that name stands in
NETWORK = {
    "time_dim": 8,
    "num_layers": 1,
    "act_fn": "silu",
    "dis_emb": "sin",
    "num_freqs": 4,
    "ln": True,
    "ip": True,
    "smooth": False,
}
OPTIMIZER = {
    "optimizer": "adam",
    "lr": 1e-3,
    "weight_decay": 0,
    "scheduler": "constant",
    "patience": 1,
    "early_stopping": 1,
    "warmup_steps": 0,
}
REQUESTS = [Request(parse_formula("Ba2CeO4"), range(1, 3), 1), Request(parse_formula("MgO"), range(1, 4), 2)]


def save(module, hyper_parameters, path, **more):
    import pytorch_lightning
    import torch

    state = {"state_dict": module.state_dict(), "hyper_parameters": hyper_parameters}
    torch.save(state | {"pytorch-lightning_version": pytorch_lightning.__version__} | more, path)


def make_chemeleon(folder):
    import chemeleon
    from chemeleon.text_encoder.crystal_clip import CrystalClip
    from transformers import BertConfig, BertModel

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens += [prefix + character for prefix in ("", "##") for character in string.ascii_lowercase + string.digits]
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    BertModel(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(ENCODER)
    Path(ENCODER, "vocab.txt").write_text("\n".join(tokens))
    settings = NETWORK | OPTIMIZER | dict.fromkeys(["hidden_dim", "text_embed_dim", "clip_dim", "max_text_len"], 16)
    settings |= dict.fromkeys(["cost_atom_types", "cost_lattice", "cost_coords", "d3pm_hybrid_coeff"], 1.0)
    settings |= dict.fromkeys(["label_smoothing", "cond_drop_prob", "graph_encoder_lr", "text_encoder_lr"], 0.1)
    settings |= {
        "text_dim": 8,
        "timesteps": 8,
        "max_atoms": 104,
        "edge_style": "fc",
        "max_neighbors": 20,
        "cutoff": 6.0,
    }
    settings |= {"pred_atom_types": True, "text_guide": True, "trainable_text_encoder": False, "text_encoder": ENCODER}
    settings |= {"beta_schedule": "cosine", "graph_pooling": "mean", "cond_scale": 2.0}
    model, clip = (folder / name for name in Chemeleon.files)
    save(CrystalClip(dict(settings)), settings, clip, hparams_name="_config")
    save(chemeleon.Chemeleon(dict(settings), path_ckpt_clip=clip), settings, model, hparams_name="_config")


def make_dng(folder):
    """Trained for a few seconds on random atoms in 5.2 Å cubes, so that some of its cells are sensible."""
    import torch
    from chemeleon_dng.schema import CrystalBatch
    from chemeleon_dng.script_util import create_diffusion_module

    module = create_diffusion_module(
        task="csp",
        model_configs=NETWORK | {"hidden_dim": 32, "max_atoms": 100, "cond_dim": 0},
        optimizer_configs=OPTIMIZER,
        num_timesteps=32,
        beta_schedule_ddpm="cosine",
        beta_schedule_d3pm="cosine",
        max_atoms=100,
        d3pm_hybrid_coeff=1.0,
        sigma_begin=0.01,
        sigma_end=1.0,
    )
    optimizer = torch.optim.Adam(module.parameters(), 0.003)
    for _ in range(1000):
        cubes = {"lattices": 5.2 * torch.eye(3).repeat(16, 1, 1), "num_atoms": torch.full((16,), 7), "num_graphs": 16}
        atoms = {"atom_types": torch.randint(1, 90, (112,)), "frac_coords": torch.rand(112, 3), "num_nodes": 112}
        optimizer.zero_grad()
        module.calculate_loss(CrystalBatch(**cubes, **atoms, batch=torch.arange(112) // 7))["total_loss"].backward()
        optimizer.step()
    save(module, dict(module.hparams), folder / ChemeleonDNG.files[0])


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    if not (find_spec("chemeleon") and find_spec("chemeleon_dng")):
        skip_outside_ci("the extras chemeleon and chemeleon-dng are not installed")
    folder = tmp_path_factory.mktemp("checkpoints")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.chdir(folder)
        import torch

        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.manual_seed(0)
        make_chemeleon(folder)
        make_dng(folder)
        yield folder
        torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def beside_the_encoder(checkpoints, own_folder):
    Path("lfoppiano").symlink_to(checkpoints / "lfoppiano")


@pytest.mark.parametrize("kind", [Chemeleon, ChemeleonDNG])
def test_sampling_is_batched_seeded_and_covers_the_cell_sizes(checkpoints, kind, monkeypatch):
    monkeypatch.setattr(adapters, "BATCH_PAIRS", 300)
    generator = kind(effort=0.2, folder=checkpoints)
    first = list(generator.generate(REQUESTS))
    assert [[len(structure) for structure in each] for each in first] == [[7, 14] * 2, [2, 4, 6] * 2]
    assert all(np.linalg.det(structure.lattice) >= 0 for each in first for structure in each)
    adapters._load.cache_clear()
    assert list(kind.from_dict(generator.as_dict()).generate(REQUESTS)) == first
    assert list(generator.generate([request._replace(seed=9) for request in REQUESTS])) != first


def test_chemeleon_is_prompted_as_in_the_paper_and_its_strays_are_rejected(checkpoints, monkeypatch):
    generator, prompts = Chemeleon(effort=0.3, folder=checkpoints), set()
    encoder = adapters._load(Chemeleon, generator._paths(), adapters.resolve_device()).text_encoder
    encode = encoder.text_encode
    monkeypatch.setattr(encoder, "text_encode", lambda texts, device: prompts.update(texts) or encode(texts, device))
    (candidate,) = generate_structures([Candidate(name="x", formula="CeBa2O4")], generator)
    assert prompts == {"Ba2 Ce1 O4"} and not encoder.training
    assert candidate.status == "no_structure" and candidate.search.off_target == candidate.search.generated == 9


def test_dng_structures_reach_the_table(checkpoints, monkeypatch):
    monkeypatch.setenv("KILNFLOW_CHEMELEON_CHECKPOINTS", str(checkpoints))
    (row,) = rows_of("assess", "Na3CoO3F", "--bundled", "--generator", "chemeleon-dng", "--max-atoms", 8)
    assert (row["status"], row["nsites"], row["search"]["generated"]) == ("ok", 8, 10) and row["space_group"]
    assert row["provenance"]["candidates"]["generator"]["weights"] == ChemeleonDNG().weights


def test_generation_goes_to_the_gpu_partition(checkpoints):
    flow = ScreeningMaker(reference="bundled", generate=GenerateMaker(generator=ChemeleonDNG(folder=checkpoints))).make(
        "La-Nb-O"
    )
    assert {fw.spec["stage"] for fw in to_workflow(flow).fws if fw.spec["_category"] == "gpu"} == {"generate", "relax"}


@pytest.mark.parametrize("kind", [Chemeleon, ChemeleonDNG])
def test_a_download_is_whole_or_absent_and_happens_once(checkpoints, kind, monkeypatch, tmp_path):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as writer:
        writer.add(checkpoints / ChemeleonDNG.files[0], f"ckpts/{ChemeleonDNG.files[0]}")
    files = {"/54966305": archive.getvalue()}
    files |= {
        f"/{n}": (checkpoints / name).read_bytes()
        for n, name in zip((49891284, 49891287), Chemeleon.files, strict=True)
    }
    faults = [(200, b"<html>", {"Content-Type": "text/html"}), (200, b"cut", {"Content-Length": "999"})]
    monkeypatch.setenv("KILNFLOW_CACHE", str(tmp_path / "cache"))
    with web_server(lambda path, headers: faults.pop() if faults else (200, files[path])) as url:
        monkeypatch.setenv("KILNFLOW_FIGSHARE", url)
        for _ in range(2):
            with pytest.raises(KilnflowError, match="Could not get"):
                kind()
            assert not [path for path in tmp_path.glob("cache/**/*") if path.is_file()]
        kind()
    assert kind().weights == kind(folder=checkpoints).weights
    with pytest.raises(KilnflowError, match="no checkpoint"):
        kind(folder=tmp_path)
