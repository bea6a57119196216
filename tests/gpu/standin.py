"""`torch.cuda`'s graphs and streams on a CPU, with the rules that make them hard to use.

A capture runs nothing. A replay runs the recorded operators on the recorded memory, and no Python.
Reading a value back spoils a capture. Graphs of a pool overwrite each other's results, and a pool
dies with its last graph.
"""

import inspect
import warnings
import weakref
from contextlib import ExitStack, contextmanager, nullcontext

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

CAPTURE_BEGIN = inspect.signature(torch.cuda.CUDAGraph.capture_begin)
TRANSFERS = {"item", "tolist", "cpu", "numpy", "nonzero", "tensor", "__bool__", "__int__"}


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def memory(tensor):
    return tensor.untyped_storage().data_ptr()


class Transfers(TorchFunctionMode):
    """Calls back on whatever would move data between the host and a GPU."""

    def __init__(self, callback, recorder=None):
        super().__init__()
        self.callback, self.recorder = callback, recorder or nullcontext()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        indices = args[1] if name in ("__getitem__", "__setitem__") else ()
        indices = indices if isinstance(indices, tuple) else (indices,)
        if name in TRANSFERS or any(
            isinstance(index, list) or getattr(index, "dtype", None) == torch.bool
            for index in indices
        ):
            self.callback()
        with self.recorder:
            return function(*args, **kwargs or {})


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.made = [], {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        # Aliases, which stay on this memory when a parameter is given other data.
        inputs = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs))
        if op._schema.is_mutable:
            self.calls.append((op, *inputs, []))
            return op(*args, **kwargs) if memory(args[0]) in self.made else args[0]
        result = op(*args, **kwargs)
        given = {memory(tensor) for tensor in tensors((args, kwargs))}
        if not any(memory(tensor) in given for tensor in tensors(result)):
            self.calls.append((op, *inputs, tensors(result)))
            self.made |= {memory(tensor): tensor for tensor in tensors(result)}
        return result

    def scribble(self):
        for tensor in self.made.values():
            tensor.fill_(torch.nan if tensor.is_floating_point() else 0)


class Stream:
    def __init__(self, device=None):
        self.follows = None

    def wait_stream(self, other):
        self.follows = other


class Pool:
    def __init__(self, stream):
        self.stream, self.graphs = stream, weakref.WeakSet()


def install(monkeypatch):
    default = Stream()
    streams, capturing, debugging = [default], [], ExitStack()

    class CUDAGraph:
        def capture_begin(self, *args, **kwargs):
            pool = CAPTURE_BEGIN.bind(self, *args, **kwargs).arguments.get("pool")
            assert streams[-1] is not default, "a capture needs a stream of its own"
            assert pool is None or (pool.graphs and pool.stream is streams[-1])
            self._pool, self._spoilt = pool or Pool(streams[-1]), False
            self._pool.graphs.add(self)
            self._modes = ExitStack()
            self._recorder = Recorder()
            self._modes.enter_context(Transfers(self._spoil, self._recorder))
            capturing.append(self)

        def _spoil(self):
            self._spoilt = True
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")

        def capture_end(self):
            capturing.remove(self)
            self._modes.close()
            self._recorder.scribble()
            if self._spoilt:
                raise RuntimeError("CUDA error: operation failed due to a previous error")

        def pool(self):
            return self._pool

        @torch.autocast("cpu", enabled=False)
        def replay(self):
            for graph in self._pool.graphs:
                if getattr(self._pool, "last", None) == id(graph):
                    graph._recorder.scribble()
            self._pool.last = id(self)
            for op, args, kwargs, results in self._recorder.calls:
                for kept, new in zip(results, tensors(op(*args, **kwargs)), strict=False):
                    kept.copy_(new)

    @contextmanager
    def stream(chosen):
        assert chosen.follows is default, "the stream may run ahead of its input"
        chosen.follows = None
        streams.append(chosen)
        try:
            yield
        finally:
            streams.pop()

    def current_stream():
        return streams[-1]

    def set_sync_debug_mode(mode):
        debugging.close()
        if mode == "warn":
            notice = "called a synchronizing CUDA operation"
            debugging.enter_context(Transfers(lambda: warnings.warn(notice, stacklevel=1)))

    for name, value in {
        "CUDAGraph": CUDAGraph,
        "Stream": Stream,
        "stream": stream,
        "current_stream": current_stream,
        "device": nullcontext,
        "synchronize": lambda: None,
        "is_current_stream_capturing": lambda: bool(capturing),
        "get_sync_debug_mode": lambda: 0,
        "set_sync_debug_mode": set_sync_debug_mode,
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr("fincad.engine.graphs.available", lambda device: True)
