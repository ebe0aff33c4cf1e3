"""Counts candidates' errors or warnings by their cause, the same way for every page."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mlflow_tune.records import Candidate
from mlflow_tune.report.wording import counted, first_line, opening_of

_MOST_TOLD = 3
_NUMBER = re.compile(r"-?\b\d[\d.,]*(e[-+]?\d+)?")


@dataclass
class _Reason:
    example: str
    count: int = 0


class Reasons:
    """Tallies messages. Those that differ only in numbers or a candidate's settings are one."""

    def __init__(self) -> None:
        self._by_cause: dict[str, _Reason] = {}

    @classmethod
    def of_errors(cls, failed: Iterable[Candidate]) -> "Reasons":
        reasons = cls()
        for candidate in failed:
            reasons.add(candidate, [str(candidate.error)])
        return reasons

    def add(self, candidate: Candidate, messages: Iterable[str]) -> None:
        """Count a candidate once for each cause among its messages."""
        for cause, message in {_cause(each, candidate): each for each in messages}.items():
            self._by_cause.setdefault(cause, _Reason(message)).count += 1

    @property
    def total(self) -> int:
        return sum(each.count for each in list(self._by_cause.values()))

    def lines(self, total: int, verb: str) -> list[str]:
        """Say how many of `total` candidates had each of the commonest causes, and the rest."""
        ranked = sorted(self._by_cause.values(), key=lambda each: -each.count)
        among = f"of {counted(total, 'candidate')} {verb}"
        lines = [f"{it.count:,} {among}: {first_line(it.example)}" for it in ranked[:_MOST_TOLD]]
        if rest := ranked[_MOST_TOLD:]:
            count = sum(each.count for each in rest)
            lines.append(f"{count:,} {among} for {counted(len(rest), 'other reason')}")
        return lines


def _cause(message: str, candidate: Candidate) -> str:
    cause = opening_of(message)
    for value in candidate.params.values():
        cause = cause.replace(repr(value), "") if isinstance(value, str) else cause
    return _NUMBER.sub("", cause)
