"""Node positions from one code-generation pass, several times cheaper than `PositionProvider`.

This leans on libcst's private `CodegenState`, so a test holds it equal to the provider.
"""

from __future__ import annotations

from bisect import bisect_right
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import libcst as cst
from libcst._nodes.internal import CodegenState


class Span(NamedTuple):
    line: int
    column: int
    end_line: int
    end_column: int


class Head(NamedTuple):
    """The node that writes one logical line: a simple statement, a decorator or a block's owner."""

    node: cst.CSTNode
    indent: str
    is_elif: bool = False


class Positions:
    """Of a whole module or, given a head, of its line alone, counted from the comments above it."""

    def __init__(self, module: cst.Module, head: Head | None = None) -> None:
        recorder = _Recorder(module) if head is None else _LineRecorder(module)
        if head is None:
            module._codegen(recorder)
        else:
            recorder.indent_tokens.append(head.indent)
            with suppress(_LineEndedError):
                head.node._codegen(recorder, **({"is_elif": True} if head.is_elif else {}))
        self.text = "".join(recorder.tokens)
        self.tokens_by_id = recorder.spans
        self._tokens = recorder.tokens

    def of(self, node: cst.CSTNode, lines_above: int = 0) -> Span | None:
        tokens = self.tokens_by_id.get(id(node))
        if tokens is None:
            return None
        return Span(*self._point(tokens[0], lines_above), *self._point(tokens[1], lines_above))

    @cached_property
    def _token_offsets(self) -> list[int]:
        return list(accumulate(map(len, self._tokens), initial=0))

    @cached_property
    def _line_offsets(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def _point(self, token: int, lines_above: int) -> tuple[int, int]:
        offset = self._token_offsets[min(token, len(self._token_offsets) - 1)]
        line = bisect_right(self._line_offsets, offset)
        return lines_above + line, offset - self._line_offsets[line - 1]


class _Recorder(CodegenState):
    """Notes the first and last token of each node as the code is written out."""

    def __init__(self, module: cst.Module) -> None:
        super().__init__(module.default_indent, module.default_newline)
        # By identity, since a node's own hash is a Python call. The module keeps them alive.
        self.spans: dict[int, tuple[int, int]] = {}
        self._starts: list[int] = []
        self._syntactic: list[tuple[cst.CSTNode, int, cst.CSTNode | None, cst.CSTNode | None]] = []

    def before_codegen(self, node: cst.CSTNode) -> None:
        self._starts.append(len(self.tokens))

    def after_codegen(self, node: cst.CSTNode) -> None:
        self.spans.setdefault(id(node), (self._starts.pop(), len(self.tokens)))

    def record_syntactic_position(
        self,
        node: cst.CSTNode,
        *,
        start_node: cst.CSTNode | None = None,
        end_node: cst.CSTNode | None = None,
    ) -> Any:
        # Being its own context manager saves a generator for each node.
        self._syntactic.append((node, len(self.tokens), start_node, end_node))
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, failure: object, *details: object) -> None:
        if failure is not None:
            return
        node, start, start_node, end_node = self._syntactic.pop()
        self.spans[id(node)] = (
            start if start_node is None else self.spans[id(start_node)][0],
            len(self.tokens) if end_node is None else self.spans[id(end_node)][1],
        )


class _LineEndedError(Exception):
    pass


class _LineRecorder(_Recorder):
    def after_codegen(self, node: cst.CSTNode) -> None:
        self.spans.setdefault(id(node), (self._starts.pop(), len(self.tokens)))
        if type(node) is cst.SimpleStatementSuite:
            raise _LineEndedError

    def increase_indent(self, value: str) -> None:
        raise _LineEndedError
