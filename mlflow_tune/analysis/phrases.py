"""Pieces of the reports' sentences."""

from collections.abc import Iterable
from dataclasses import dataclass

from mlflow_tune.analysis.wording import number
from mlflow_tune.credentials import redact


@dataclass(frozen=True)
class Finding:
    text: str
    warning: bool = False


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def listed(items: Iterable[str], limit: int = 5) -> str:
    """`a, b and c`; past the limit, `a, b and 7 more`."""
    words = list(items)
    if len(words) > limit:
        words[limit - 1 :] = [f"{len(words) - limit + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def gap(value: float) -> str:
    """A difference: to as many places as a score, unless it would then read as none."""
    return f"{value:.4f}" if 0.00005 <= abs(value) < 0.001 else number(value)


def between(a: float, b: float) -> str:
    """`1 to 2`, or just `1` where both ends read the same."""
    return " to ".join(dict.fromkeys([gap(min(a, b)), gap(max(a, b))]))


def first_line(message: str) -> str:
    """Enough of an error to recognise it by."""
    line = redact(message.strip().partition("\n")[0]).rstrip(".")
    return line if len(line) <= 200 else f"{line[:199]}…"
