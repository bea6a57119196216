"""Forward passes of a transformers model, with logits in fp32."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from fincad.engine.attention import IMPLEMENTATION, Attend, Layer, attending
from fincad.engine.fusions import Fusions
from fincad.engine.head import Head
from fincad.engine.linear import faster_linears
from fincad.engine.patching import replaced, without_cudnn_attention
from fincad.engine.precision import Fp32
from fincad.errors import PromptTooLongError

_PACKABLE_LAYERS = {"full_attention", "sliding_attention"}
_FINGERPRINT_SAMPLES = 4096


class Runner:
    def __init__(self, model: Any) -> None:
        self.model = model.eval()
        self.config = model.config.get_text_config()
        self.device: torch.device = _working_device(model)
        self.window: int | None = getattr(self.config, "max_position_embeddings", None)
        # A pass should fit the CPU's caches, and should fill a GPU.
        self.pass_tokens = 512 if self.device.type == "cpu" else 2048
        self.fp32 = Fp32(model)
        self._head = Head(model, self.fp32)
        self.vocabulary_size: int = self._head.size
        self._linears = faster_linears(model)
        self._fusions = Fusions(model)
        self.packable = _may_be_packed(model)
        self.layers = self.cache_bytes_per_token = 0
        if self.packable:
            self._inspect_attention()

    def check_fits(self, prompt: int, reply: int) -> None:
        if self.window is not None and prompt + reply > self.window:
            raise PromptTooLongError(
                f"a prompt of {prompt} tokens and a reply of up to {reply} do not fit in the "
                f"model's context window of {self.window}"
            )

    def tensor(self, values: Any) -> Tensor:
        return to_device(torch.tensor(values, dtype=torch.long, device="cpu"), self.device)

    def packed(
        self,
        tokens: Tensor,
        positions: Tensor,
        keep: Tensor,
        attend: Attend,
        vocabulary: Tensor | None = None,
    ) -> Tensor:
        """Run tokens of many prompts as one unpadded row: [tokens] -> [keep, vocabulary].

        Only attention mixes tokens, so `attend` alone has to know which belong together.
        """
        needed = None

        def attend_and_note(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            nonlocal needed
            # After the last attention, a token serves only its own logits.
            needed = keep if layer.number == self.layers - 1 and len(keep) < len(tokens) else None
            return attend(layer, query, key, value)

        forwards = self._linears | self._fusions.forwards(lambda: needed)
        with self._attention(IMPLEMENTATION), attending(attend_and_note), replaced(forwards):
            output = self._call(
                vocabulary,
                input_ids=tokens[None],
                position_ids=positions[None],
                use_cache=False,
                logits_to_keep=keep,
            )
        logits: Tensor = output.logits[0]
        return logits

    def plain(self, tokens: list[int], cache: Any = None) -> tuple[Tensor, Any]:
        """Run one prompt with the model's own attention: the next logits, and its cache."""
        output = self._call(
            input_ids=self.tensor([tokens]), cache=cache, use_cache=True, logits_to_keep=1
        )
        return output.logits[0, -1], output.get("cache")

    def uncached(self, prompts: list[list[int]], keep: int) -> Tensor:
        """The model's own pass over prompts of one length: [prompts, last `keep`, vocabulary]."""
        own = self.config._attn_implementation
        with self._attention("eager" if "flash" in str(own) else own):  # Flash has no fp32.
            output = self._call(
                input_ids=self.tensor(prompts), use_cache=False, logits_to_keep=keep
            )
        logits: Tensor = output.logits[:, -keep:]
        return logits

    def fingerprint(self) -> str:
        """Tell weights apart by a sample of their signs, which no dtype changes."""
        digest = hashlib.sha256()
        for parameter in weights_of(self.model):
            stride = max(1, parameter.numel() // _FINGERPRINT_SAMPLES)
            digest.update(parameter.detach().flatten()[::stride].signbit().cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    def _call(self, vocabulary: Tensor | None = None, **inputs: Any) -> Any:
        """The one way into the model."""
        with (
            # The caller's autocast would round the logits, and change the dtype of what is cached.
            torch.autocast(self.device.type, enabled=False),
            without_cudnn_attention,
            replaced(self._head.forwards(vocabulary)),
        ):
            return self.model(**inputs)

    @contextmanager
    def _attention(self, implementation: str) -> Iterator[None]:
        original = self.config._attn_implementation
        self.config._attn_implementation = implementation
        try:
            yield
        finally:
            self.config._attn_implementation = original

    @torch.inference_mode()
    def _inspect_attention(self) -> None:
        """Pass one token through, to see what the model asks of its attention."""

        def attend(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            self.packable &= layer.ordinary
            self.layers += 1
            self.cache_bytes_per_token += key.nbytes + value.nbytes
            return value.new_zeros(*query.shape[:2], value.shape[2])

        self.packed(self.tensor([0]), self.tensor([0]), self.tensor([]), attend)


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    # A blocking copy waits for all queued work. CUDA stages unpinned memory before it returns.
    return tensor.to(device, non_blocking=device.type == "cuda")


def _working_device(model: Any) -> torch.device:
    """Offloaded weights are on no device until accelerate's hook fetches them."""
    if model.device.type != "meta":
        return torch.device(model.device)
    hooks = (getattr(module, "_hf_hook", None) for module in model.modules())
    devices = (getattr(hook, "execution_device", None) for hook in hooks)
    return torch.device(next((device for device in devices if device is not None), "meta"))


def weights_of(model: Any) -> Iterator[Tensor]:
    """The model's parameters, offloaded ones too. Each is valid until the next."""
    parameters = dict(model.named_parameters())
    offloaded = any(parameter.is_meta for parameter in parameters.values())
    for name, parameter in parameters.items():
        if offloaded and model.all_tied_weights_keys.get(name) in parameters:
            continue  # Offloading has made two parameters of one.
        if not parameter.is_meta:
            yield parameter
            continue
        # It is what offloaded the weight, so it is installed.
        from accelerate.utils import align_module_device  # type: ignore[import-untyped]

        owner, _, leaf = name.rpartition(".")
        with align_module_device(module := model.get_submodule(owner)):
            yield getattr(module, leaf)


def _may_be_packed(model: Any) -> bool:
    """Whether ordinary attention is all that mixes tokens, whatever else is in the pass."""
    config = model.config.get_text_config()
    rope = str(getattr(config, "rope_parameters", ""))
    return bool(
        model.is_backend_compatible()
        and not getattr(model, "_is_stateful", False)
        and set(getattr(config, "layer_types", None) or ()) <= _PACKABLE_LAYERS
        # These two rescale every position by the longest in the pass.
        and "longrope" not in rope
        and "dynamic" not in rope
        and {parameter.device for parameter in model.parameters()} == {_working_device(model)}
    )
