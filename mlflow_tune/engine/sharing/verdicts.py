"""What a search has found out about its shortcuts so far."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Use(NamedTuple):
    """A shortcut that one fit took."""

    kind: str  # completes "sharing …". It is switched off as a whole.
    case: object = None  # each case of a kind is audited once


# Candidates that should draw no global random numbers are fitted in whatever order suits sharing.
# Some do all the same, as SVR does. That is no fault, so this alone is refuted without a reason.
ANY_ORDER = Use("order")


@dataclass(frozen=True)
class Verdicts:
    """Holds the uses that the audit has proven, and the kinds of shortcut that are refuted."""

    proven: frozenset[Use] = frozenset()
    refuted: Mapping[str, str] = field(default_factory=dict)  # why, by kind

    def __or__(self, other: "Verdicts") -> "Verdicts":
        return Verdicts(self.proven | other.proven, {**other.refuted, **self.refuted})

    def allow(self, uses: Iterable[Use]) -> bool:
        return not any(use.kind in self.refuted for use in uses)

    def unproven(self, uses: Iterable[Use]) -> list[Use]:
        return [use for use in uses if use not in self.proven]
