"""All that is particular to one way of proposing candidates, a file each.

To add a strategy, put a file here that defines `STRATEGY`, with a search class of its own. The
file's name becomes its name in configs, on the command line and in the store. This module is light
to import.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


@dataclass(frozen=True, kw_only=True)
class Strategy:
    """Holds what the rest of the product needs to know about a kind of search."""

    search_class: str  # "module:name". It is imported only when a config asks for it.
    # The arguments of that class, from a config's search, its estimator and the whole config.
    arguments: Callable[[Any, Any, Any], dict[str, Any]]
    draws: str | None = None  # the argument that limits its candidates; None for a grid
    config_keys: tuple[str, ...] = ()  # the keys of a config's search that only it takes
    proposes_at_once: bool = False  # all candidates are known before the first is scored
    repeats_candidates: bool = False  # so the size of `cv_results_` is not known beforehand
    libraries: tuple[str, ...] = ()  # whose versions the run records
    caveat: str = ""  # for a reader of its analysis

    @property
    def is_grid(self) -> bool:
        return self.draws is None

    def load(self) -> Any:
        """Import and return the search class."""
        module, _, name = self.search_class.partition(":")
        return getattr(import_module(module), name)


def named(name: str) -> Strategy | None:
    """Return the strategy of this name, or None for a search class of someone else's."""
    return import_module(f"{__name__}.{name}").STRATEGY if name in NAMES else None


def name_of(search: Any) -> str:
    """Return the name of a search's strategy, or of its class if it proposes in its own way."""
    # Classes go by name, since importing the halving searches would enable them for the user too.
    known = {_library_and_class(it.search_class): name for name in NAMES if (it := named(name))}
    assert len(known) == len(NAMES), "Each strategy needs a search class of its own."
    for kind in type(search).__mro__:
        if name := known.get(_library_and_class(f"{kind.__module__}:{kind.__name__}")):
            return name
        if vars(kind).keys() & {"_run_search", "_generate_candidate_params"}:
            break
    return type(search).__name__


def of(search: Any) -> Strategy | None:
    """Return the strategy that a search object follows, if it is one of ours."""
    return named(name_of(search))


def _library_and_class(reference: str) -> tuple[str, str]:
    return reference.partition(".")[0], reference.partition(":")[2]
