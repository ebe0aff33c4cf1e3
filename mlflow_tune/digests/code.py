"""Reduces a function to the parts that decide its results, for its digest."""

import ast
import dis
import functools
import inspect
import sys
import textwrap
import types
from contextlib import suppress
from typing import Any

import numpy as np

# Their functions are known by name: a new release rewrites them, but keeps their meaning.
_LIBRARIES = {"sklearn", "numpy", "scipy", "pandas", "skrub", *sys.stdlib_module_names}
# Stored digests name our own classes by the modules in which they were first released.
_FIRST_HOMES = {
    "mlflow_tune.search.tracked_search": "mlflow_tune.search",
    "mlflow_tune.strategies.tpe": "mlflow_tune.tpe",
}
_MUTATORS = {"add", "append", "extend", "insert", "pop", "setdefault", "update"}


def code_parts(value: Any) -> list[Any]:
    """Return the parts that identify a function, method or partial; for anything else, none."""
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, types.FunctionType) and not _is_known_by_name(value):
        code = value.__code__
        return [source_of(code) or code, value.__defaults__, value.__kwdefaults__, _captured(value)]
    if isinstance(value, types.FunctionType | types.BuiltinFunctionType | np.ufunc):
        return [public_name(value)]
    return []


def public_name(value: Any) -> str:
    """Return the dotted name of `value` without private submodules, which libraries move."""
    module = getattr(value, "__module__", None) or ""
    module = _FIRST_HOMES.get(module, module)
    return f"{module.partition('._')[0]}.{getattr(value, '__qualname__', value.__name__)}"


def _is_known_by_name(function: types.FunctionType) -> bool:
    library = (function.__module__ or "").partition(".")[0]
    return library in _LIBRARIES and "<" not in function.__qualname__


def source_of(code: types.CodeType) -> str | None:
    """Return the source without layout and comments, or None for a lambda or if there is none.

    Unlike bytecode, it is the same in every Python version.
    """
    if code.co_name == "<lambda>":  # its line may hold other code too
        return None
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(code))))
    except (OSError, SyntaxError):
        return None


def _captured(function: types.FunctionType) -> dict[str, Any]:
    """Return what a closure reads, without the counters and logs that it changes as it runs."""
    code = function.__code__
    steps = list(dis.get_instructions(code))  # stored format: see also `search/code_digests.py`
    assigned = {step.argval for step in steps if step.opname == "STORE_DEREF"}
    mutates = _MUTATORS & set(code.co_names) or any(s.opname == "STORE_SUBSCR" for s in steps)
    captured = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            is_log = mutates and isinstance(cell.cell_contents, list | dict | set)
            if name not in assigned and not is_log:
                captured[name] = cell.cell_contents
    return captured
