"""What a carried function mentions and imports, and the helpers that rebuild it on loading.

The helpers are themselves stored in the pickle, so they use the standard library alone.
"""

import builtins
import dis
import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple


class Import(NamedTuple):
    name: str
    members: tuple[str, ...] | None  # of `from name import …`
    level: int


def names_in(code: CodeType) -> set[str]:
    """Return every name that `code` could look up on a module."""
    return {
        name
        for each in _with_inner(code)
        for name in (*each.co_names, *each.co_consts)
        if isinstance(name, str)
    }


def imports_in(code: CodeType) -> Iterator[Import]:
    """Yield the import statements inside a function, which run only when it is called."""
    for each in _with_inner(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                yield Import(step.argval, steps[at - 1].argval, steps[at - 2].argval)


def steps_in(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code`, and of the functions and comprehensions inside it."""
    for each in _with_inner(code):
        yield from dis.get_instructions(each)


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def carrying(function: FunctionType, imports: list[Import], reduced: Any) -> tuple[Any, ...]:
    """Change cloudpickle's recipe for `function` so that `imports` give the carried modules."""
    modules = {}
    for name, members, level in imports:
        # An import that fails here would fail in the original too, if it were ever reached.
        with suppress(ImportError):
            module = __import__(name, function.__globals__, None, members or (), level)
            modules[name, members, level] = module
    _, arguments, state, _, _, set_state = reduced
    return _new_function, arguments, (set_state, state, modules), None, None, _fill_function


def _new_function(code: CodeType, namespace: dict[str, Any], *rest: Any) -> FunctionType:
    return FunctionType(code, {**namespace, "__builtins__": dict(vars(builtins))}, *rest)


def _fill_function(function: FunctionType, parts: Any) -> None:
    set_state, state, modules = parts

    def carried_import(name: str, scope: Any, local: Any, members: Any, level: int) -> Any:
        found = modules.get((name, tuple(members) if members else None, level))
        return found or builtins.__import__(name, scope, local, members, level)

    own_builtins = function.__globals__["__builtins__"]
    own_builtins["__import__"] = carried_import
    set_state(function, state)
    function.__globals__["__builtins__"] = own_builtins


def new_module(name: str) -> ModuleType:
    return ModuleType(name)


def cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)
