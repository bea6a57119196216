"""The fast path is checked on first use: faults are caught, and rounding is not taken for one."""

import threading

import pytest
import torch

from fincad import FinCAD
from fincad.engine import attention, cache
from fincad.engine.patching import without_cudnn_attention
from fincad.errors import FallbackWarning, FinCADError
from tests.fincad.tiny import Passes, plain_p_up, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.model

CALL = {"context": ["prices rose", "prices fell"], "prior": "p", "strength": 1, "max_new_tokens": 4}
TOKENIZER = tiny_tokenizer()
DTYPES = torch.float32, torch.bfloat16, torch.float16


def built(dtype, kind="llama", **settings):
    model = tiny_model(TOKENIZER, kind, initializer_range=0.15, **settings)
    for parameter in model.parameters():
        parameter.data = parameter.data.to(dtype)
    return FinCAD(model, TOKENIZER)


def attention_kernel(change):
    def inject(monkeypatch):
        attend = attention.View.attend
        monkeypatch.setattr(attention.View, "attend", lambda *args: change(attend(*args)))

    return inject


def no_kernel(mixed):
    raise RuntimeError("no kernel image is available")


def own_key_unseen(monkeypatch):
    view = attention.View.__init__

    def shifted(self, queries, *args, **options):
        view(self, (queries - 1).clamp(min=0), *args, **options)

    monkeypatch.setattr(attention.View, "__init__", shifted)


def prefix_not_copied(monkeypatch):
    monkeypatch.setattr("fincad.engine.prefill.borrow", lambda *_: None)


def moved_row_left_behind(monkeypatch):
    retain = cache.BranchCache.retain

    def forgetful(self, live):
        layers, self._layers = self._layers, {}
        retain(self, live)
        self._layers = layers

    monkeypatch.setattr(cache.BranchCache, "retain", forgetful)


KERNEL_FAULTS = {
    "scaled": attention_kernel(lambda mixed: mixed * 1.1),
    "nan": attention_kernel(lambda mixed: mixed * torch.nan),
    "missing": attention_kernel(no_kernel),
    "mask": own_key_unseen,
}
FAULTS = KERNEL_FAULTS | {"prefix": prefix_not_copied, "move": moved_row_left_behind}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_step_gives_way_to_the_plain_path(fault, dtype, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("fincad.engine.runner._may_be_packed", lambda model: False)
        expected = built(dtype).generate(**CALL)
    cad = built(dtype)
    FAULTS[fault](monkeypatch)
    with pytest.warns(FallbackWarning, match="decoding on the plain path"):
        assert cad.generate(**CALL) == expected
    assert cad.generate(**CALL) == expected  # with no second notice


@pytest.mark.parametrize("fault", KERNEL_FAULTS)
def test_a_faulty_probe_gives_way_to_the_plain_path(fault, monkeypatch):
    cad = built(torch.bfloat16)
    KERNEL_FAULTS[fault](monkeypatch)
    with pytest.warns(FallbackWarning, match="probing on the plain path"):
        found = cad.probe("AB", "2020-01-02").p_up
    expected = plain_p_up(cad.model.float(), TOKENIZER, "AB", "2020-01-02")
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
@pytest.mark.parametrize(
    ("kind", "settings"),
    [("llama", {}), ("mixtral", {"num_local_experts": 8, "num_experts_per_tok": 1})],
)
def test_rounding_is_no_alarm(kind, settings, dtype):
    for seed in range(5):
        cad = built(dtype, kind, seed=seed, num_hidden_layers=4, **settings)
        cad.generate("a", strength=0, max_new_tokens=1)
        passes = Passes(cad.model)
        cad.generate(**CALL | {"max_new_tokens": 1})
        assert len(passes.sizes) == 2  # still packed, and not checked again


def test_an_overflow_is_an_error_and_not_a_token():
    cad = built(torch.float16)
    cad.model.model.layers[0].mlp.down_proj.weight.data.fill_(60_000)
    with pytest.warns(FallbackWarning), pytest.raises(FinCADError, match="set `dtype`"):
        cad.generate(**CALL)


@pytest.mark.parametrize("kind", ["llama", "bloom"])
def test_cudnn_attention_is_off_in_our_calls_only(kind):
    model, seen = tiny_model(TOKENIZER, kind), []
    model.register_forward_pre_hook(lambda *_: seen.append(torch.backends.cuda.cudnn_sdp_enabled()))
    cad = FinCAD(model, TOKENIZER)
    cad.generate("a", entity="AB", date="2020-01-02", max_new_tokens=2)
    assert seen
    assert not any(seen)
    seen.clear()
    processor = cad.logits_processor(prior="p", strength=1)
    model.generate(torch.tensor([[1, 2]]), logits_processor=[processor], max_new_tokens=2)
    assert seen == [True, False, True, False]  # the caller's pass, then the prior's


def test_cudnn_attention_returns_when_the_last_thread_is_done():
    entered, done = threading.Event(), threading.Event()

    def other():
        with without_cudnn_attention:
            entered.set()
            done.wait()

    thread = threading.Thread(target=other)
    with without_cudnn_attention:
        thread.start()
        entered.wait()
    meanwhile = torch.backends.cuda.cudnn_sdp_enabled()
    done.set()
    thread.join()
    assert (meanwhile, torch.backends.cuda.cudnn_sdp_enabled()) == (False, True)
