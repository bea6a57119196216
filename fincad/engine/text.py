"""Between text and tokens."""

import datetime
import json
import re
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer

from fincad.errors import FinCADError

_PLACEHOLDER = "FINCAD_MESSAGE"
# Some templates print today's date, which would change a backtest from one day to the next.
_TODAY = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
_TEMPLATE_DATE = datetime.date(2024, 7, 26)


class Codec:
    def __init__(self, tokenizer: Any, generation_config: Any) -> None:
        self.tokenizer = tokenizer
        declared = generation_config.eos_token_id
        ends = [*(declared if isinstance(declared, list) else [declared]), tokenizer.eos_token_id]
        self.ends = frozenset(token for token in ends if token is not None)
        self._markers = [text for text in tokenizer.get_added_vocab() if text.strip()]

    def completion(self, text: str) -> list[int]:
        """The text as the start of a document, with no chat template."""
        text = _well_formed(text)
        encoder = self._literal if self._has_marker(text) else None
        tokens: list[int] = encoder.encode(text).ids if encoder else self._encode(text, True)
        return tokens

    def message(self, text: str) -> list[int]:
        """The text as a user's turn that awaits its answer. Control tokens in it stay text."""
        text = _well_formed(text)
        if not self.tokenizer.chat_template:
            return self.completion(text)
        if not self._has_marker(text):
            return self._encode(self._render(text))
        before, after = self._render(_PLACEHOLDER).split(_PLACEHOLDER)
        literal: list[int] = self._literal.encode(text, add_special_tokens=False).ids
        return self._encode(before) + literal + self._encode(after)

    def decode(self, tokens: list[int]) -> str:
        text: str = self.tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return text

    def label_tokens(self, label: str) -> list[int]:
        """The tokens that spell the label whole, in either case, with or without a space."""
        spellings = [space + word for space in ("", " ") for word in (label, label.capitalize())]
        encoded = [self._encode(spelling) for spelling in spellings]
        tokens = {tokens[0] for tokens in encoded if len(tokens) == 1}
        tokens.discard(self.tokenizer.unk_token_id)
        if not tokens:
            raise FinCADError(
                f"this model cannot be probed, since {label!r} is not one token in its "
                "vocabulary: give a fixed strength"
            )
        return sorted(tokens)

    def _has_marker(self, text: str) -> bool:
        return any(marker in text for marker in self._markers)

    def _encode(self, text: str, special: bool = False) -> list[int]:
        tokens: list[int] = self.tokenizer.encode(text, add_special_tokens=special, verbose=False)
        return tokens

    def _render(self, text: str) -> str:
        rendered: str = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": text}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            chat_template=_TODAY.sub(_fixed_day, self.tokenizer.get_chat_template()),
        )
        return rendered

    @cached_property
    def _literal(self) -> Any:
        """The tokenizer without its added tokens: many control tokens are not marked special."""
        description = json.loads(self.tokenizer.backend_tokenizer.to_str())
        bare: dict[str, Any] = {"added_tokens": [], "truncation": None, "padding": None}
        return Tokenizer.from_str(json.dumps(description | bare))


def _fixed_day(call: re.Match[str]) -> str:
    return f"{call[1]}{_TEMPLATE_DATE.strftime(call[2])}{call[1]}"


def _well_formed(text: str) -> str:
    """Tokenizers refuse half a surrogate pair, which JSON and command lines can both produce."""
    return text.encode(errors="replace").decode()
