"""QLoRA and inference on a real, small chat model, which `.ci/run` downloads first."""

import json
import math
from pathlib import Path

import pytest
import torch
from conftest import skip_outside_ci
from helpers import Killed, killed_at, salts

from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import parse_formula
from kilnflow.core.predictors import load_predictor
from kilnflow.core.predictors.llm import fetch_model
from kilnflow.core.predictors.prompts import conversation
from kilnflow.core.training import checkpoints
from kilnflow.core.training.chat import write_records
from kilnflow.core.training.run import Run
from kilnflow.launch import api
from kilnflow.makers import ScoreMaker

pytestmark = pytest.mark.usefixtures("one_core")

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
POSITIVES, _, NEGATIVES = salts()
SPELLINGS = ["Ba3(FeO3)2", "MgO", "K3P(W3O10)4"]


@pytest.fixture(scope="module")
def base():
    try:
        return fetch_model(BASE)
    except KilnflowError:
        skip_outside_ci(f"it needs the extra llm and `hf download {BASE}`")


@pytest.fixture(scope="module")
def trained(base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("llm")
    examples = [(formula, True) for formula in POSITIVES[:3]] + [(formula, False) for formula in NEGATIVES[:3]]
    write_records(folder / "chat", (examples, examples, examples[:1]))
    recipe = api.QLoRA(base=BASE, data=str(folder / "chat"), epochs=2, batch_size=3, accumulation=2, positive_weight=1)
    return recipe, folder / "model", api.train(recipe, folder / "model", store=folder / "store.db")


def test_the_focal_loss_is_over_the_whole_vocabulary():
    logits = torch.tensor([[0.1, 0.2, 0.7], [0.1, 0.2, 0.7]]).log()
    losses = api.QLoRA().focal_losses(logits, torch.tensor([True, False]), answers=[0, 1])
    assert losses.tolist() == pytest.approx([-7.5 * 0.8**2 * math.log(0.2), -(0.9**2) * math.log(0.1)])


def test_the_rate_warms_up_and_then_decays():
    linear, cosine = api.QLoRA(), api.QLoRA(base="gpt-oss-20b")
    assert linear.base == "unsloth/Qwen3-14B-unsloth-bnb-4bit"
    assert [linear.rate_at(step, 100) for step in (2, 6, 53)] == pytest.approx([1e-4, 2e-4, 1e-4])
    assert cosine.rate_at(30, 100) > linear.rate_at(30, 100) and cosine.rate_at(80, 100) < linear.rate_at(80, 100)


def test_llm_says_which_settings_it_needs():
    with pytest.raises(KilnflowError, match="llm_adapter"):
        api.score("MgO", "llm")


@pytest.mark.slow
def test_a_short_run_reports_each_epoch_and_loads_as_the_model_it_validated(trained):
    _, folder, rows = trained
    assert [row["step"] for row in rows] == ["epoch 1", "epoch 2", "final"]
    assert all({"tpr", "tnr", "balanced_accuracy", "tpr_high_entropy"} <= row.keys() for row in rows)
    config = json.loads((folder / "adapter_config.json").read_text())
    assert (config["r"], config["lora_alpha"], config["base_model_name_or_path"]) == (64, 128, BASE)

    layer = load_predictor(str(folder)).model.network.get_decoder().layers[0].mlp.up_proj
    state = layer.base_layer.weight.quant_state
    assert state.quant_type == "nf4" and state.nested and layer.lora_B["default"].weight.abs().max() > 0
    scores = [row["score_llm"] for row in api.score([*map(str, POSITIVES[:3] + NEGATIVES[:3])], str(folder))]
    assert sum(score > 0.5 for score in scores[:3]) / 3 == rows[-1]["tpr"]
    assert sum(scores[:3]) > sum(scores[3:])
    assert ScoreMaker(models=[str(folder)]).partition == "gpu"


@pytest.mark.slow
def test_the_shared_prefix_gives_the_scores_and_gradients_of_plain_passes(trained):
    model = load_predictor(str(trained[1])).model
    formulas = [parse_formula(text) for text in SPELLINGS]
    prompts = [
        model.tokenizer.apply_chat_template(conversation(text, "")[:2], add_generation_prompt=True)
        for text in SPELLINGS
    ]
    assert model.prompts(formulas) == prompts and len(set(map(len, prompts))) == 3
    weight = model.network.get_decoder().layers[3].self_attn.k_proj.lora_B["default"].weight.requires_grad_()
    plain = torch.stack([model.network(input_ids=torch.tensor([prompt])).logits[0, -1] for prompt in prompts])
    margins = plain[:, [64, 377]].logsumexp(1) - plain[:, [62, 442]].logsumexp(1)
    assert model.scores(formulas) == pytest.approx(margins.sigmoid().tolist(), abs=1e-4)
    assert model.scores(formulas[1:2]) == pytest.approx(margins[1:2].sigmoid().tolist(), abs=1e-4)
    (expected,) = torch.autograd.grad(margins.sum(), weight)
    (found,) = torch.autograd.grad(model.margin(model.next_logits(prompts)).sum(), weight)
    assert (found - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_adapter(trained, monkeypatch):
    recipe, folder, _ = trained
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(Killed):
        recipe.train_part(0, Run(Path("model").absolute(), recipe.key(), killed_at("epoch 2")))
    assert [row["step"] for row in api.train(recipe, "model")] == ["epoch 2", "final"]
    assert Path("model/adapter_model.safetensors").read_bytes() == (folder / "adapter_model.safetensors").read_bytes()


@pytest.mark.slow
def test_the_settings_take_any_base_and_adapter(trained, base):
    def scored(settings):
        Path("kilnflow.yaml").write_text(json.dumps(settings))
        return api.score("MgO", "llm")[0]

    adapted, bare = scored({"llm_base": str(base), "llm_adapter": str(trained[1])}), scored({"llm_base": BASE})
    assert adapted["score_llm"] == api.score("MgO", str(trained[1]))[0]["score_llm"] != bare["score_llm"]
    assert bare["weights_llm"] == f"{BASE}@{base.name[:12]}"
    with pytest.raises(KilnflowError, match="is not a LoRA adapter"):
        scored({"llm_adapter": BASE})
    with pytest.raises(KilnflowError, match="could not be had from the hub"):
        scored({"llm_base": "nobody/nothing"})


@pytest.mark.slow
@pytest.mark.parametrize("family", ["qwen2", "qwen3", "gpt_oss"])
def test_the_presets_architectures_share_a_prefix_correctly(base, family):
    """Tiny and random. gpt-oss has a sliding window, here shorter than the prefix."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    from kilnflow.core.predictors.language_model import LanguageModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 16, "vocab_size": 49152}
    more = {"num_attention_heads": 4, "num_key_value_heads": 2, "num_local_experts": 4, "sliding_window": 16}
    AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **sizes, **more)).save_pretrained("tiny")
    AutoTokenizer.from_pretrained(base).save_pretrained("tiny")
    model = LanguageModel(Path("tiny"), "cpu")
    prompts = model.prompts([parse_formula(text) for text in SPELLINGS])
    plain = torch.stack([model.network(input_ids=torch.tensor([prompt])).logits[0, -1] for prompt in prompts])
    assert torch.allclose(model.next_logits(prompts), plain, atol=1e-5) and plain.std(dim=0).mean() > 1e-4
