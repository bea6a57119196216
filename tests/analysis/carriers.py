"""Ordinary ways in which Python hands a value on unchanged.

Each takes `value` and leaves it in `value`. `#` stands for a number that keeps its names apart.
"""

import textwrap

CARRIERS = {
    "a handler": "try:\n    got# = pd.read_csv('cache.csv')['x']\nexcept OSError:\n"
    "    got# = value\nvalue = got#",
    "a handler's return": """
        def cached#(x):
            try:
                return pd.read_csv("cache.csv")["x"]
            except OSError:
                return x
        value = cached#(value)""",
    "finally": "try:\n    pass\nfinally:\n    kept# = value\nvalue = kept#",
    "setattr": "class Bag#: pass\nbag# = Bag#()\nsetattr(bag#, 'x', value)\nvalue = bag#.x",
    "getattr by a name that is not known": """
        class Steps#:
            def step_a(self, x): return close
            def step_b(self, x): return x
        value = getattr(Steps#(), f"step_{input()}")(value)""",
    "__dict__": "class B#: pass\nb# = B#()\nb#.__dict__['x'] = value\nvalue = vars(b#)['x']",
    "__getitem__ and __setitem__": """
        class Store#:
            def __init__(self): self.held = {}
            def __setitem__(self, key, x): self.held[key] = x
            def __getitem__(self, key): return self.held[key]
        store# = Store#()
        store#["x"] = value
        value = store#["x"]""",
    "__getattr__": """
        class View#:
            def __init__(self, held): self.held = held
            def __getattr__(self, name): return self.held[name]
        value = View#({"x": value}).x""",
    "__call__": """
        class Same#:
            def __init__(self, x): self.x = x
            def __call__(self, table): return self.x
        value = bars.assign(x=Same#(value))["x"]""",
    "a property's setter": """
        class Box#:
            @property
            def x(self): return self._x
            @x.setter
            def x(self, x): self._x = x
        box# = Box#()
        box#.x = value
        value = box#.x""",
    "a decorator": """
        def giving#(x):
            def decorate(function):
                def wrapper(*args): return function(x)
                return wrapper
            return decorate
        @giving#(value)
        def same#(x): return x
        value = same#(close)""",
    "one decorator on nested calls": """
        def timed#(function):
            def wrapper(*args, **kwargs): return function(*args, **kwargs)
            return wrapper
        @timed#
        def inner#(x): return x
        @timed#
        def outer#(x): return inner#(x=x)
        value = outer#(value)""",
    "a registry": """
        STEPS# = {}
        def step#(function):
            STEPS#[function.__name__] = function
            return function
        @step#
        def other#(x): return close
        @step#
        def same#(x): return x
        value = STEPS#[input()](value)""",
    "a registry of subclasses": """
        class Base#:
            kinds = []
            def __init_subclass__(cls): Base#.kinds.append(cls)
        class Same#(Base#):
            def run(self, x): return x
        class Other#(Base#):
            def run(self, x): return close
        value = Base#.kinds[int(input())]().run(value)""",
    "a dict of objects": """
        class Holder#:
            def __init__(self, x): self.x = x
            def get(self): return self.x
        value = {"a": Holder#(value), "b": Holder#(close)}[input()].get()""",
    "a dict of tables": """
        tables# = {name: bars.copy() for name in open("names").read().split()}
        for name# in tables#:
            tables#[name#]["x"] = value
        for table# in tables#.values():
            value = table#["x"]""",
    "a queue": "import queue\nq# = queue.Queue()\nq#.put({'x': value})\nvalue = q#.get()['x']",
    "a heap": "import heapq\nh# = []\nheapq.heappush(h#, (1, value))\nvalue = heapq.heappop(h#)[1]",
    "a thread": """
        import threading
        out# = []
        threading.Thread(target=out#.append, args=(value,)).start()
        value = out#[0]""",
    "a coroutine": """
        import asyncio
        async def same#(x): return x
        value = asyncio.run(same#(value))""",
    "a generator": "def once#(x): yield x\nvalue = next(once#(value))",
    "a context manager": """
        class Scope#:
            def __init__(self, x): self.x = x
            def __enter__(self): return self.x
        with Scope#(value) as got#:
            value = got#""",
    "contextmanager": """
        import contextlib
        @contextlib.contextmanager
        def scope#(x): yield x
        with scope#(value) as got#:
            value = got#""",
    "match": """
        match ("keep", {"x": value}):
            case ("drop", _): value = close
            case ("keep", {"x": got#}): value = got#""",
    "a global": "def put#(x):\n    global g#\n    g# = x\nput#(value)\nvalue = globals()['g#']",
    "composed steps": """
        import functools
        steps# = [lambda x: x, lambda x: x.copy(), lambda x: x]
        value = functools.reduce(lambda f, g: lambda x: g(f(x)), steps#)(value)""",
    "a cache": "import functools\nvalue = functools.lru_cache(maxsize=2)(lambda x: x)(value)",
    "operator": "import operator\nvalue = operator.itemgetter('x')({'x': value})",
    "chain": "import itertools\nvalue = list(itertools.chain([], [value]))[0]",
    "a named tuple": """
        import typing
        class Pair#(typing.NamedTuple):
            a: object
            b: object
        value = Pair#(close, value)[1]""",
}

# The analyzer cannot follow these to their end, and must say so.
OPAQUE = {
    "a package's store": "vendor.put('x', value)\nvalue = vendor.get('x')",
    "a package's object": "bus# = vendor.Bus()\nbus#.publish(value)\nvalue = bus#.latest()",
    "a package's function": "value = vendor.process(value)",
    "a file": "import joblib\njoblib.dump(value, 'x')\nvalue = joblib.load('x')",
    "eval": "hidden# = value\nvalue = eval('hidden#')",
}


def carried(expression, chain):
    """A program that leaves the expression's value in `value`, by way of each carrier in turn."""
    parts = (textwrap.dedent(text).strip().replace("#", str(n)) for n, text in enumerate(chain))
    return "\n".join([f"value = {expression}", *parts, ""])
