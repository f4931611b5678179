"""How this project uses numba: kernels that inline into each other, behind cached entry points."""

import contextlib
import functools
import hashlib
import pickle
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, serialize
from numba.core.compiler import Compiler
from numba.extending import intrinsic, overload, register_jitable

from ots_gym.jit.interpreted import INTERPRETED, interpret

Attempt = tuple[Any, Any]  # a function, and the type that it returns or the error that it raised

# Without numba's runtime a kernel cannot allocate, and pays no atomic reference counts.
# Without fastmath it rounds alike wherever it is inlined, so every loop gives the same run.
KERNEL_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "forceinline": True}
_KERNEL_FILES = ("jit/compiled.py", "jit/sampling.py", "notes.py", "tabular/simulator.py")
_IMPORTED_AT = time.time()
_GLOBAL_GENERATORS = ("@numba_get_np_random_state(", "@numba_get_py_random_state(")
_ENTRY_POINTS: dict[Any, Callable[..., Any]] = {}


class UnseededError(ValueError):
    """Compiled code draws from a global generator."""


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled code call `function`, which stays a plain function for Python."""
    register_jitable(**KERNEL_OPTIONS)(function)
    return function


def reduction[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a kernel that may add in any order, so that a sum vectorises.

    The order is settled before it is inlined, so it differs between processors but not loops.
    """
    register_jitable(**KERNEL_OPTIONS, fastmath={"reassoc"})(function)
    return function


def disjoint[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a kernel whose arrays never overlap, so that its loops need not check at run time."""
    register_jitable(**KERNEL_OPTIONS, pipeline_class=_NoAliasCompiler)(function)
    return function


class _NoAliasCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


def recording_compiler(attempts: list[Attempt]) -> type:
    """Return a `pipeline_class` that notes each outcome, before callers bury it in their errors."""

    class Recording(Compiler):
        def compile_extra(self, func: Any) -> Any:
            try:
                result = super().compile_extra(func)
            except Exception as error:
                attempts.append((func, error))
                raise
            attempts.append((func, result.signature.return_type))
            return result

    return Recording


def prefetch(vector: np.ndarray, index: Any) -> None:
    """Start to load `vector[index]` into the cache, without waiting. Python ignores the hint."""


@overload(prefetch, jit_options=KERNEL_OPTIONS, strict=False)  # type: ignore[arg-type]
def _compiled_prefetch(vector: Any, index: Any) -> Any:
    return lambda vector, index: _prefetch(vector, index)  # type: ignore[call-arg]


@intrinsic
def _prefetch(typing_context: Any, vector: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(vector)(context, builder, arguments[0]).data
        address, option = builder.gep(data, [arguments[1]]), ir.IntType(32)
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, option, option, option])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, option(0), option(3), option(1)])  # read, keep, data

    return numba.types.none(vector, index), generate


def entry_point(
    function: Callable[..., Any],
    *arguments: Any,
    sources: tuple[Path, ...] | None = (),
    nogil: bool = False,
) -> Callable[..., Any]:
    """Compile `function` for the types of `arguments`, and return its machine code.

    The result skips numba's type dispatch, which costs more than a step: call it with exactly
    these types. The code is cached on disk until this package's kernels or a file in `sources`
    change, or not at all if `sources` is None.
    """
    if INTERPRETED:
        return functools.partial(interpret, function)
    key = function, _outline(arguments), sources, nogil
    if key not in _ENTRY_POINTS:
        _ENTRY_POINTS[key] = _compile(function, tuple(map(_type_of, arguments)), sources, nogil)
    return _ENTRY_POINTS[key]


def _outline(argument: Any) -> Any:
    """Return all that `_type_of` depends on. It is several times quicker to make and to hash."""
    if type(argument) is np.ndarray:
        return argument.dtype, argument.ndim, argument.flags.num
    if isinstance(argument, tuple):
        constants = (getattr(argument, name) for name in getattr(argument, "switches", ()))
        return type(argument), *constants, *map(_outline, argument)
    return numba.typeof(argument)


def _type_of(argument: Any) -> Any:
    """Return a numba type. A named tuple's `switches` become constants, which prunes code."""
    if not hasattr(argument, "switches"):
        return numba.typeof(argument)
    parts = [
        numba.types.literal(value) if name in argument.switches else numba.typeof(value)
        for name, value in argument._asdict().items()
    ]
    return numba.types.NamedTuple(parts, type(argument))


@functools.cache
def _compile(
    function: types.FunctionType,
    signature: tuple[Any, ...],
    sources: tuple[Path, ...] | None,
    nogil: bool,
) -> Callable[..., Any]:
    # numba names a cache file after the function, and watches only that function's own file.
    # A copy named by a hash sees edits elsewhere, and no two signatures race for one file.
    files = [Path(__file__).parents[1] / name for name in _KERNEL_FILES] + list(sources or ())
    contents = b"".join(file.read_bytes() for file in files) + str(signature).encode()
    copy = types.FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{function.__name__}_{hashlib.sha256(contents).hexdigest()[:16]}"
    options: dict[str, Any] = {**KERNEL_OPTIONS, "nogil": nogil, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(copy)
    # A file edited since it was imported no longer says what is being compiled.
    edited = any(_IMPORTED_AT < file.stat().st_mtime <= time.time() for file in files)
    if sources is not None and not edited:
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
            dispatcher._cache = _ForgivingCache(copy)
    machine_code = dispatcher.compile(signature)
    if sources is None:
        _refuse_global_generators(dispatcher.inspect_llvm(dispatcher.signatures[0]))
    return machine_code


def _refuse_global_generators(llvm_ir: str) -> None:
    if any(name in llvm_ir for name in _GLOBAL_GENERATORS):
        raise UnseededError(
            "compiled code cannot use np.random or random, which ignore the agent's seed: "
            "use pair.z in a rule, or uniform(lane.rng) from ots_agents in a hook"
        )


class _CheckedEntries(caching.CompileResultCacheImpl):
    """Stores machine code with a checksum, since running damaged code would crash."""

    def reduce(self, result: Any) -> Any:
        content = serialize.dumps(super().reduce(result))
        return content, hashlib.sha256(content).digest()

    def rebuild(self, target_context: Any, payload: Any) -> Any:
        content, checksum = payload
        if hashlib.sha256(content).digest() != checksum:
            raise ValueError("the cached code is damaged")
        return super().rebuild(target_context, pickle.loads(content))


class _ForgivingCache(caching.FunctionCache):
    """A cache whose every failure costs only a compile."""

    _impl_class = _CheckedEntries

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):  # unpickling garbage can raise anything
            return super().load_overload(sig, target_context)
        with contextlib.suppress(OSError):
            self.flush()  # a damaged index would stop the save that repairs the entry
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)
