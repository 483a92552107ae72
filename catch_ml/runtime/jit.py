"""The one Numba decorator, with a cache that cannot go stale."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any, cast

import numba
import numpy as np
from numba.core import event, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from xxhash import xxh3_64_hexdigest

from catch_ml.runtime.cache import keep, recall

# `_nrt=False` drops reference counting, which costs more than the work of small kernels.
# In return kernels cannot allocate: callers pass outputs and scratch space in.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_STEP_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


class _Cache(NullCache):
    """In place of Numba's cache, which runs damaged code and stops the job if it cannot write.

    That one also sets up the compiler before it loads, with which a small `predict` takes a sixth longer.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.module, self.function = function.__module__, function.__qualname__

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if kept := recall(self.module, self._name(sig, target_context)):
            types, code = pickle.loads(kept)
            if types == sig:  # types that differ can print alike
                return CompileResult._rebuild(target_context, *code)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # addresses hold only in this process
            keep(self.module, self._name(sig, cres.target_context), serialize.dumps((sig, cres._reduce())))

    def _name(self, types: Any, target_context: Any) -> str:
        processor, python = target_context.codegen().magic_tuple(), EXTENSION_SUFFIXES[0]
        variant = types, processor, python
        return f"{self.function}-{xxh3_64_hexdigest(repr(variant).encode())}.nbc"


def kernel[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that Python calls. It releases the GIL, and is cached where that is possible."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(Callable[Arguments, Result], compiled)


def step[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that only kernels call. It is cached as part of them."""
    return cast(Callable[Arguments, Result], numba.njit(**_STEP_OPTIONS)(function))


def view[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A `step` that returns views of arrays, which Numba allows only if it is inlined."""
    return cast(Callable[Arguments, Result], numba.njit(inline="always", **_OPTIONS)(function))


def typed[Result](constant: Result) -> Result:
    """A constant to pass to a step. Numba would compile the step anew for each plain literal."""
    return cast(Result, np.asarray(constant)[()])


@contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if, within the block, a kernel is not in the cache."""

    class Listener(event.Listener):
        announced = False

        def on_start(self, started: event.Event) -> None:
            if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("catch_ml"):
                self.announced = True
                announce()

        def on_end(self, ended: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
