"""The last projection, in fp32: bf16 logits come in steps of 1/8, which the blend amplifies."""

from typing import Any

from torch import Tensor

from fincad.engine.linear import is_ordinary, linear
from fincad.engine.patching import Forwards
from fincad.engine.precision import Fp32, is_quantised


class Head:
    def __init__(self, model: Any, fp32: Fp32) -> None:
        self._module = head = model.get_output_embeddings()
        self._fp32 = fp32
        self.size: int = getattr(head, "out_features", None) or len(head.weight)
        self._weight: Tensor | None = None
        self._bias: Tensor | None = None
        if is_ordinary(head):
            self._weight = head.weight.detach().float()
            self._bias = None if head.bias is None else head.bias.detach().float()

    def forwards(self, vocabulary: Tensor | None) -> Forwards:
        """What to run in the head's place, for all tokens or only for those given."""
        weight, bias = self._weight, self._bias
        if weight is None:
            own = self._module.forward
            return {self._module: lambda hidden: self._through(own, hidden, vocabulary)}
        if vocabulary is not None:
            weight, bias = weight[vocabulary], None if bias is None else bias[vocabulary]
        return {self._module: lambda hidden: linear(hidden.float(), weight, bias)}

    def _through(self, forward: Any, hidden: Tensor, vocabulary: Tensor | None) -> Tensor:
        """An adapted, quantised or offloaded head cannot be copied, so it runs its own code."""
        if is_quantised(self._module):
            logits: Tensor = forward(hidden).float()
        else:
            with self._fp32.applied():
                logits = forward(hidden).float()
        return logits if vocabulary is None else logits[..., vocabulary]
