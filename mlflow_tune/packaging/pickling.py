"""Pickles that stand alone: code that no requirement installs is stored inside them, by value.

Only what the model reaches is stored, not the files that it came from, and each load makes classes
of its own. So two versions of one module can be loaded side by side.
"""

import functools
import io
import pickle
import threading
import types
import typing
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from sys import modules as imported
from typing import IO, Any

import cloudpickle

from mlflow_tune.packaging import bytecode, origins
from mlflow_tune.packaging.stand_ins import stand_in

_REGISTRY_LOCK = threading.Lock()
_CACHED_FUNCTION = type(functools.cache(len))
_GUARDS: dict[type, Any] = {
    type(make()): make
    for make in (threading.Lock, threading.RLock, threading.Event, threading.local)
}


class Pickled(typing.NamedTuple):
    """A pickle, with what was found out about its code and its needs while writing it."""

    pickle: bytes
    modules: frozenset[str]  # what loading and using it imports
    has_code: bool  # bytecode, which only this minor version of Python can run
    left_behind: list[str]  # globals of its code that cannot be pickled, such as a connection
    constants: set[str]  # the texts among the globals and class attributes of its code
    in_use: set[str]  # those of them that code other than a `fit` mentions
    passwords: set[str]  # held by objects such as a parsed URI


def dumps(value: object) -> Pickled:
    """Pickle `value`, then prove that it loads with no carried module at hand."""
    pickler, content = _write(value)
    proof = _Unpickler(io.BytesIO(content))
    proof.load()
    modules = frozenset(pickler.modules | proof.modules)
    left_behind = sorted(pickler.left_behind)
    texts = pickler.constants
    in_use = {text for name in pickler.names_in_use & texts.keys() for text in texts[name]}
    constants = set[str]().union(*texts.values())
    return Pickled(
        content, modules, pickler.has_code, left_behind, constants, in_use, pickler.passwords
    )


def _write(value: object) -> tuple["_Pickler", bytes]:
    names: set[str] = set()
    while True:
        known, file = len(names), io.BytesIO()
        pickler = _Pickler(file, names)
        pickler.dump(value)
        # A module is cut down to the names that the code mentions, and those bring more code.
        if not pickler.has_module or len(names) == known:
            return pickler, file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: IO[bytes], names: set[str], *, sifts: bool = True) -> None:
        super().__init__(file, protocol=5)
        self.names = names
        self.modules: set[str] = set()
        self.left_behind: set[str] = set()
        self.constants: dict[str, set[str]] = defaultdict(set)
        self.names_in_use: set[str] = set()
        self.passwords: set[str] = set()
        self.has_module = self.has_code = False
        self._sifts = sifts
        self._is_carried = functools.cache(origins.is_carried)
        self._guards: set[int] = set()

    def reducer_override(self, value: Any) -> Any:
        if (replacement := stand_in(value)) is not None:
            return replacement
        if isinstance(value, types.ModuleType):
            return self._reduce_module(value)
        if isinstance(value, type | types.FunctionType):
            return self._reduce_code(value)
        if id(value) in self._guards:
            return _GUARDS[type(value)], ()
        if isinstance(value, functools.cached_property):
            return type(value), (value.func,), {"attrname": value.attrname}
        if isinstance(value, _CACHED_FUNCTION | typing.TypeVar | typing.NewType):
            return self._reduce_named(value)
        has_password = hasattr(type(value), "password") or "password" in getattr(
            value, "__dict__", ()
        )
        if has_password and isinstance(password := value.password, str):
            self.passwords.add(password)
        return NotImplemented

    def _reduce_module(self, module: types.ModuleType) -> Any:
        if not self._is_carried(module.__name__):
            self.modules.add(module.__name__)
            return NotImplemented
        self.has_module = True
        by_lookup = "getattr" in self.names
        kept = {
            name: value
            for name, value in vars(module).items()
            if not name.startswith("__") and (name in self.names or (by_lookup and callable(value)))
        }
        self._sift(kept)
        return bytecode.new_module, (module.__name__,), kept

    def _reduce_code(self, code: Any) -> Any:
        home = code.__module__ or ""
        with _by_value(home if self._is_carried(home) else None):
            reduced = super().reducer_override(code)
        if reduced is NotImplemented:
            return reduced
        make, arguments, *rest = reduced
        if isinstance(code, type):
            if not rest:  # a built-in type with no importable name
                return reduced
            self._sift(rest[0][0])
            # Without its tracking id, or loading would overwrite the methods of the live class.
            return make, (*arguments[:-2], None, arguments[-1]), *rest
        self.has_code = True
        self.names |= (names := bytecode.names_in(code.__code__))
        if not code.__name__.lstrip("_").startswith(("fit", "partial_fit", "init__")):
            self.names_in_use |= names
        self._sift(rest[0][1]["__globals__"])
        return self._with_imports(code, reduced)

    def _with_imports(self, function: types.FunctionType, reduced: tuple[Any, ...]) -> Any:
        imports = list(bytecode.imports_in(function.__code__))
        carried = [each for each in imports if each.level or self._is_carried(each.name)]
        self.modules |= {each.name for each in imports if each not in carried}
        return bytecode.carrying(function, carried, reduced) if carried else reduced

    def _reduce_named(self, value: Any) -> Any:
        """Reduce by value a carried object that pickle would look up by name in its module."""
        if not self._is_carried(value.__module__):
            return NotImplemented
        if isinstance(value, typing.TypeVar):
            return typing.TypeVar, (value.__name__,)
        if isinstance(value, typing.NewType):
            return typing.NewType, (value.__name__, value.__supertype__)
        return bytecode.cached, (value.__wrapped__, value.cache_parameters())

    def _sift(self, namespace: dict[str, object]) -> None:
        """Note the texts and locks in a module or class, and remove what cannot be pickled.

        What the model has learnt does not pass through here.
        """
        for name, value in list(namespace.items()):
            if not name.startswith("__"):
                self.constants[name].update(_texts_in(value))
            if type(value) in _GUARDS:  # an import would make a lock anew, so loading does too
                self._guards.add(id(value))
            elif self._sifts and not _can_travel(value):
                self.left_behind.add(name)
                del namespace[name]


def _texts_in(value: object, depth: int = 3) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple) and depth and len(value) < 1000:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item, depth - 1)


def _can_travel(value: object) -> bool:
    if isinstance(value, type | types.ModuleType) or hasattr(type(value), "__get__"):
        return True
    try:
        _Pickler(io.BytesIO(), set(), sifts=False).dump(value)
    except Exception:  # noqa: BLE001 - connections and queues each refuse in their own way
        return False
    return True


@contextmanager
def _by_value(name: str | None) -> Iterator[None]:
    """Have cloudpickle store the module `name` by value within the block.

    Its switch is global, so it is on only while one class or function is reduced.
    """
    module = imported.get(name) if name else None
    if module is None:
        yield
        return
    with _REGISTRY_LOCK:
        was_on = name in cloudpickle.list_registry_pickle_by_value()
        cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            if not was_on:
                cloudpickle.unregister_pickle_by_value(module)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if module not in self.modules and origins.is_carried(module):
            raise pickle.PicklingError(
                f"{module}.{name} cannot travel with the model: install {module} as a package"
            )
        self.modules.add(module)
        return found
