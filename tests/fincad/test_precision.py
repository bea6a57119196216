"""A 16-bit model probes as its weights would in fp32, and is never held in fp32 whole."""

import copy
import weakref
from contextlib import nullcontext
from statistics import correlation
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModelForCausalLM

from fincad import FinCAD, FinCADWarning
from fincad.artefact import Artefact
from fincad.backtest.model_agent import LocalBackend
from fincad.discovery.examples import quarter_ends
from fincad.discovery.profile import profile
from fincad.errors import FallbackWarning
from fincad.loading import default_dtype
from fincad.rows import as_date
from tests.fincad.tiny import plain_p_up, reference, save_tiny, tiny_tokenizer

pytestmark = pytest.mark.model

SUBJECT = "AB", "2020-01-02"


@pytest.fixture
def half(tiny_folder):
    return FinCAD.from_pretrained(tiny_folder, device="cpu", dtype="bfloat16")


def test_strengths_in_bf16_agree_with_fp32():
    """The checkpoint is stored in bf16, so both hold the same weights."""
    dates = [f"{year}-{3 + year % 7:02}-15" for year in range(2008, 2020)]
    half, full = (
        FinCAD.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", device="cpu", dtype=dtype)
        for dtype in ("bfloat16", "float32")
    )
    tickers = ["AAPL", "NVDA", "MSFT"]
    subjects = [ticker for ticker in tickers for _ in dates], dates * len(tickers)
    probes = half.probe(*subjects), full.probe(*subjects)
    for ticker in tickers:
        found, expected = ([p.strength for p in each if p.entity == ticker] for each in probes)
        assert correlation(found, expected) >= 0.98
        assert found == pytest.approx(expected, abs=1e-3)
    assert {weights.dtype for weights in half.model.parameters()} == {torch.bfloat16}


def test_few_weights_are_wide_at_once(tmp_path):
    cad = FinCAD.from_pretrained(save_tiny(tmp_path, num_hidden_layers=4), dtype="bfloat16")
    weights = {p.data_ptr() for p in cad.model.parameters()}
    embeddings = cad.model.get_input_embeddings().weight.data_ptr()
    copies, alive = [], []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            result = op(*args, **kwargs or {})
            casts = op.overloadpacket in (torch.ops.aten.to, torch.ops.aten._to_copy)
            if casts and args[0].data_ptr() in weights:
                assert args[0].data_ptr() != embeddings
                copies.append(weakref.ref(result))
                alive.append(sum(each() is not None for each in copies))
            return result

    with Watch():
        cad.probe(*SUBJECT)
    assert len(copies) > 30
    assert max(alive) == 1


def test_autocast_and_tf32_do_not_reach_the_probe(tiny):
    expected, seen = plain_p_up(tiny.model, tiny.tokenizer, *SUBJECT), set()
    tiny.model.register_forward_pre_hook(lambda *_: seen.add(torch.get_float32_matmul_precision()))
    torch.set_float32_matmul_precision("high")
    try:
        with torch.autocast("cpu"):
            assert tiny.probe(*SUBJECT).p_up == pytest.approx(expected, abs=1e-5)
        assert (seen, torch.get_float32_matmul_precision()) == ({"highest"}, "high")
    finally:
        torch.set_float32_matmul_precision("highest")


def test_tf32_for_all_backends_can_still_be_turned_off_after_a_probe(tiny):
    products, seen = torch.backends.cuda.matmul, set()
    for backend in (products, torch.backends.mkldnn.matmul):
        backend.fp32_precision = "none"
    tiny.model.register_forward_pre_hook(lambda *_: seen.add(products.fp32_precision))
    with torch.backends.flags(fp32_precision="tf32"):
        tiny.probe(*SUBJECT)
        assert (seen, products.fp32_precision) == ({"ieee"}, "tf32")
    assert products.fp32_precision == "none"


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("on_disk", [["model.layers.1"], ["model.embed_tokens", "lm_head"]])
def test_offloaded_layers_are_probed_in_fp32_and_left_alone(tmp_path, on_disk, tied):
    folder = save_tiny(tmp_path / "model", tie_word_embeddings=tied)
    half = FinCAD.from_pretrained(folder, device="cpu", dtype="bfloat16")
    names = ["embed_tokens", "layers.0", "layers.1", "norm", "rotary_emb"]
    places = dict.fromkeys([*(f"model.{name}" for name in names), "lm_head"], "cpu")
    model = AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=torch.bfloat16,
        device_map=places | dict.fromkeys(on_disk, "disk"),
        offload_folder=tmp_path,
    )
    cad = FinCAD(model, half.tokenizer)
    assert cad.probe(*SUBJECT).p_up == pytest.approx(half.probe(*SUBJECT).p_up, abs=1e-5)
    assert {weights.dtype for weights in model.parameters()} == {torch.bfloat16}
    assert cad.fingerprint() == half.fingerprint()
    assert LocalBackend(cad).identity() == LocalBackend(half).identity()
    assert cad.generate("a", prior="p", strength=1, max_new_tokens=2).tokens


class Int8(torch.nn.Module):
    """Like a real quantised kernel, it takes its input for 16 bits without looking."""

    def __init__(self, linear):
        super().__init__()
        self.out_features, self.scale = linear.out_features, linear.weight.abs().max().item() / 127
        self.register_buffer("qweight", (linear.weight / self.scale).round().to(torch.int8))

    def forward(self, hidden):
        return hidden.contiguous().view(torch.bfloat16) @ (self.qweight.bfloat16() * self.scale).T


@pytest.mark.parametrize("name", ["model.layers.0.mlp.up_proj", "lm_head"])
def test_quantised_layers_get_their_own_dtype_with_a_notice(half, name):
    expected = half.probe(*SUBJECT).p_up
    half.model.set_submodule(name, Int8(half.model.get_submodule(name)))
    cad = FinCAD(half.model, half.tokenizer)
    with pytest.warns(FallbackWarning, match="quantised layers"):
        assert cad.probe(*SUBJECT).p_up == pytest.approx(expected, abs=0.05)
    assert cad.generate("a", strength=0, max_new_tokens=2).tokens


def test_a_kernel_that_refuses_fp32_leaves_the_probe_in_16_bits_with_a_notice(half):
    expected = FinCAD(copy.deepcopy(half.model), half.tokenizer).probe(*SUBJECT).p_up

    def refuse(_, inputs):
        assert inputs[0].dtype == torch.bfloat16, "this kernel has no float32"

    half.model.model.norm.register_forward_pre_hook(refuse)
    with pytest.warns(FallbackWarning, match="cannot be probed in fp32.*no float32"):
        assert half.probe(*SUBJECT).p_up == pytest.approx(expected, abs=0.05)
    assert half.prober.dtype == "bfloat16"


def test_an_adapted_head_runs_its_own_code(tiny):
    class Adapted(torch.nn.Linear):
        def forward(self, hidden):
            return -super().forward(hidden)

    tiny.model.lm_head.__class__ = Adapted
    cad = FinCAD(tiny.model, tiny.tokenizer)
    reply = cad.generate("a", prior="p", strength=1, max_new_tokens=3)
    assert reply.tokens == reference(cad, "a", "p", 1, 3)
    expected = plain_p_up(cad.model, cad.tokenizer, *SUBJECT)
    assert cad.probe(*SUBJECT).p_up == pytest.approx(expected, abs=1e-5)


def test_a_profile_from_a_rounded_probe_still_serves_with_a_notice(half, recwarn):
    dates = quarter_ends(as_date("2010-01-01"), as_date("2012-01-01"))
    new = profile(half, [("AB", date) for date in dates], seed=0)
    named = {"model": half.name, "fingerprint": half.fingerprint(), "instruction": "Recall."}

    def probe(measured):
        artefact = Artefact(**named, profile=measured)
        return FinCAD(half.model, half.tokenizer, artefact=artefact).probe(*SUBJECT)

    expected = probe(new)
    assert not recwarn
    with pytest.warns(FinCADWarning, match="profiled in bfloat16.*`fincad profile` again"):
        assert probe(new.model_copy(update={"dtype": "bfloat16"})) == expected


@pytest.fixture
def gpu(monkeypatch):
    """torch's own test for bf16, on a card of a chosen generation."""
    card = SimpleNamespace(major=8)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    return card


def test_the_default_dtype_suits_the_gpu_and_the_checkpoint(gpu):
    cuda = torch.device("cuda")
    assert default_dtype(cuda, torch.bfloat16) == "bfloat16"
    assert default_dtype(cuda, torch.float16) == "float16"
    gpu.major = 7
    with pytest.warns(FallbackWarning, match="no native bfloat16"):
        assert default_dtype(cuda, torch.bfloat16) == "float16"


def test_asking_for_emulated_bf16_gets_a_notice(half, monkeypatch):
    monkeypatch.setattr("fincad.api.emulates_bf16", lambda device: True)
    with pytest.warns(FallbackWarning, match="emulates bfloat16.*`dtype`"):
        FinCAD(half.model, tiny_tokenizer())
