"""Digests of the user's own code, and of all that it reaches: functions, classes and constants.

Libraries are known by name. Each piece has a digest under its own name, so a message can say
which one has changed.
"""

import ast
import dis
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

from mlflow_tune.credentials import redact
from mlflow_tune.digests import digest, learned_by, objects_in
from mlflow_tune.digests.code import source_of
from mlflow_tune.packaging import bytecode, origins

_PYTHON = "{}.{}".format(*sys.version_info)  # bytecode compares only within one version
_APPENDERS = {"add", "append", "extend", "insert", "put"}


def reached_code(*values: object) -> dict[str, str]:
    """Return a short digest for each piece of the user's code behind `values`, by its name."""
    reach = _Reach()
    for value in values:
        reach.visit(value)
    return reach.digests()


class _Reach:
    """Collects the user's functions, classes and constants that some objects lead to."""

    def __init__(self) -> None:
        self._is_users = cache(_is_users)
        self._met: dict[int, object] = {}
        self._code: list[tuple[str, object]] = []
        self._data: dict[tuple[int, str], object] = {}  # by the namespace that holds it
        self._namespaces: list[Any] = []  # whose data counts if the code mentions it
        self._cells: list[dict[str, object]] = []  # of closures, kept so that their ids stay theirs
        self._mentioned: set[str] = set()
        # Counters, logs and caches that the code writes: a name, with a key or None for all of it.
        self._changing: set[tuple[str, object]] = set()
        self._assigned: set[str] = set()

    def visit(self, value: object) -> None:
        for each in objects_in(value):
            for part in (each, type(each)):
                if id(part) not in self._met:
                    self._met[id(part)] = part
                    self._take(part)

    def digests(self) -> dict[str, str]:
        while found := list(self._newly_mentioned()):
            for namespace, name in found:
                self._hold(namespace, name)
        pieces = defaultdict(set)
        for name, value in self._code:
            pieces[name].add(digest(value))
        for (_, name), value in self._data.items():
            if (name, None) not in self._changing:
                pieces[name].add(digest(_comparable(self._settled(name, value))))
        return {name: digest(found)[:12] for name, found in sorted(pieces.items())}

    def _settled(self, name: str, value: object) -> object:
        """Return a value without what the code put there, such as a count or a connection."""
        if isinstance(value, dict):
            return {key: item for key, item in value.items() if (name, key) not in self._changing}
        is_data = isinstance(value, int | float | str | tuple | list)
        return None if name in self._assigned and not is_data else value

    def _take(self, part: object) -> None:
        if isinstance(part, ModuleType) and self._is_users(part.__name__):
            self._namespaces.append(vars(part))
        elif isinstance(part, type):
            for base in (each for each in part.__mro__ if self._is_users(each.__module__)):
                self._take_class(base)
        elif isinstance(part, FunctionType) and self._is_users(part.__globals__.get("__name__")):
            self._take_function(part)
        with suppress(TypeError):  # a decorator keeps the function that it wraps
            if "__wrapped__" in vars(part):
                self.visit(dict(vars(part)))

    def _take_class(self, kind: type) -> None:
        self._namespaces.append(vars(kind))
        self._code.append((f"the bases of {kind.__name__}", kind.__bases__))
        for member in list(vars(kind).values()):
            if isinstance(member, property | cached_property):
                self.visit(getattr(member, "fget", None) or getattr(member, "func", None))
            elif callable(member) or "__wrapped__" in getattr(member, "__dict__", ()):
                self.visit(member)

    def _take_function(self, function: FunctionType) -> None:
        code = function.__code__
        if code.co_name != "<lambda>":  # whatever holds a lambda has it in its own digest
            defaults = function.__defaults__, function.__kwdefaults__
            self._code.append((f"{code.co_qualname} in Python {_PYTHON}", (_steps(code), defaults)))
        if source := source_of(code):
            tree = ast.parse(source)
            self._code.append((code.co_qualname, _without_docstring(tree)))
            self._changing.update(_written_in(tree))
        self._mentioned |= bytecode.names_in(code)
        self._namespaces.append(vars(function))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not yet assigned
                self._cells.append({name: cell.cell_contents})
                self._hold(self._cells[-1], name)
        for step in bytecode.steps_in(code):
            if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
                self._hold(function.__globals__, step.argval)
            elif step.opname == "STORE_GLOBAL" or (
                step.opname == "STORE_DEREF" and step.argval in code.co_freevars
            ):
                self._assigned.add(step.argval)
        for name, members, level in bytecode.imports_in(code):
            with suppress(ImportError):
                if level or self._is_users(name):
                    self.visit(__import__(name, function.__globals__, None, members or (), level))

    def _hold(self, namespace: Any, name: str) -> None:
        if (id(namespace), name) not in self._data:
            self._data[id(namespace), name] = namespace[name]
            self.visit(namespace[name])

    def _newly_mentioned(self) -> Iterator[tuple[Any, str]]:
        for namespace in self._namespaces:
            for name in sorted(self._mentioned & namespace.keys()):
                if not name.startswith("__") and (id(namespace), name) not in self._data:
                    yield namespace, name


def _is_users(module: str | None) -> bool:
    module = module or "__main__"  # as for code that `exec` ran
    return module.partition(".")[0] != "mlflow_tune" and origins.is_carried(module)


def _comparable(value: object) -> object:
    if isinstance(value, str):
        return redact(value)  # a new password changes no score
    if isinstance(value, FunctionType) and value.__name__ != "<lambda>":
        return value.__qualname__  # its code is a piece of its own
    is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
    return (value, learned_by(value)) if is_estimator else value


def _steps(code: CodeType) -> list[Any]:
    """List the bytecode's instructions, without line numbers.

    They are what really runs, which the source file need not show any more.
    """
    return [
        (
            step.opname,
            None
            if step.opcode in dis.hasjrel or isinstance(step.argval, CodeType)
            else step.argval,
        )
        for step in bytecode.steps_in(code)
        if step.opname != "NOP"
    ]


def _without_docstring(tree: ast.Module) -> str:
    function = tree.body[0]
    if isinstance(function, ast.FunctionDef) and ast.get_docstring(function) is not None:
        function.body = function.body[1:] or [ast.Pass()]
    return ast.unparse(tree)


def _written_in(function: ast.AST) -> Iterator[tuple[str, object]]:
    """Yield the names, each with its key, that a function counts, appends to or caches in.

    Examples are `calls.append(…)` and `stats["fits"] += 1`.
    """
    for node in ast.walk(function):
        if isinstance(node, ast.AugAssign):
            yield from _place(node.target)
        elif isinstance(node, ast.Attribute) and node.attr in _APPENDERS:
            yield from _place(node.value)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            yield from (place for place in _place(node) if place[1] is None)


def _place(target: ast.expr) -> Iterator[tuple[str, object]]:
    key = None
    while isinstance(target, ast.Subscript):
        key, target = getattr(target.slice, "value", None), target.value
    key = key if isinstance(key, str | int) else None
    if isinstance(target, ast.Name | ast.Attribute):
        yield target.id if isinstance(target, ast.Name) else target.attr, key
