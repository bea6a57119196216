"""Forward passes of a transformers model, with logits in fp32."""

import hashlib
from typing import Any

import torch
from torch import Tensor

from fincad.engine.attention import IMPLEMENTATION, Attend, Layer, attending
from fincad.engine.linear import Forwards, faster_linears, linear, replaced
from fincad.errors import PromptTooLongError

_PACKABLE_LAYERS = {"full_attention", "sliding_attention"}
_FINGERPRINT_SAMPLES = 4096


class Runner:
    def __init__(self, model: Any) -> None:
        self.model = model.eval()
        self.config = model.config.get_text_config()
        self.device: torch.device = model.device
        self.window: int | None = getattr(self.config, "max_position_embeddings", None)
        # A pass should fit the CPU's caches, and should fill a GPU.
        self.pass_tokens = 512 if self.device.type == "cpu" else 2048
        # bf16 logits come in steps of 1/8, which the probe and the blend would both amplify.
        self._head = model.get_output_embeddings()
        self._weight: Tensor = self._head.weight.detach().float()
        self._bias = None if self._head.bias is None else self._head.bias.detach().float()
        self.vocabulary_size = len(self._weight)
        self._linears = faster_linears(model)
        self.packable = _may_be_packed(model)
        self.cache_bytes_per_token = 0
        if self.packable:
            self._inspect_attention()

    def check_fits(self, prompt: int, reply: int) -> None:
        if self.window is not None and prompt + reply > self.window:
            raise PromptTooLongError(
                f"a prompt of {prompt} tokens and a reply of up to {reply} do not fit in the "
                f"model's context window of {self.window}"
            )

    def tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.device)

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
        original = self.config._attn_implementation
        self.config._attn_implementation = IMPLEMENTATION
        try:
            with attending(attend), replaced(self._linears | self._exact_head(vocabulary)):
                output = self.model(
                    input_ids=tokens[None],
                    position_ids=positions[None],
                    use_cache=False,
                    logits_to_keep=keep,
                )
        finally:
            self.config._attn_implementation = original
        logits: Tensor = output.logits[0]
        return logits

    def plain(self, tokens: list[int], cache: Any = None) -> tuple[Tensor, Any]:
        """Run one prompt with the model's own attention: the next logits, and its cache."""
        with replaced(self._exact_head()):
            output = self.model(
                input_ids=self.tensor([tokens]), cache=cache, use_cache=True, logits_to_keep=1
            )
        return output.logits[0, -1], output.get("cache")

    def fingerprint(self) -> str:
        """Tell weights apart by a sample of their signs, which no dtype changes."""
        digest = hashlib.sha256()
        for parameter in self.model.parameters():
            stride = max(1, parameter.numel() // _FINGERPRINT_SAMPLES)
            digest.update(parameter.detach().flatten()[::stride].signbit().cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    @torch.inference_mode()
    def _inspect_attention(self) -> None:
        """Pass one token through, to see what the model asks of its attention."""

        def attend(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            self.packable &= layer.ordinary
            self.cache_bytes_per_token += key.nbytes + value.nbytes
            return value.new_zeros(*query.shape[:2], value.shape[2])

        self.packed(self.tensor([0]), self.tensor([0]), self.tensor([]), attend)

    def _exact_head(self, vocabulary: Tensor | None = None) -> Forwards:
        weight, bias = self._weight, self._bias
        if vocabulary is not None:
            weight, bias = weight[vocabulary], None if bias is None else bias[vocabulary]
        return {self._head: lambda hidden: linear(hidden.float(), weight, bias)}


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU allocator raises a bare RuntimeError.
    refused = isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error)
    return refused or isinstance(error, torch.OutOfMemoryError | MemoryError)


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
        and len({parameter.device for parameter in model.parameters()}) == 1
    )
