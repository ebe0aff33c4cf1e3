"""Rewrites our part of a description, and leaves what people wrote there.

Our part ends in a comment, which the UI hides, with a short hash of each of its lines. Any line
that matches none of them is a person's, even if it began as one of ours. Text and hashes are one
value, so they agree whoever saves last.
"""

import hashlib
import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from mlflow_tune.report.markdown import within

RUNNING, RESUME = "Running", "To resume"  # a live page's first word, and the label of its command

_SEAL = re.compile(r"<!-- mlflow-tune ([0-9a-f ]*) -->")
_ROUTE = re.compile(r"\]\(#/[^)]*\)")
_HASH_LENGTH = 5


@dataclass(frozen=True)
class Description:
    """Holds a description's three parts: people's text above ours, ours, and theirs below it."""

    above: str
    ours: str = ""
    below: str = ""

    @classmethod
    def parse(cls, text: str | None) -> "Description":
        text = text or ""
        written = [each for seal in _SEAL.findall(text) for each in seal.split()]
        lines = _SEAL.sub("", text).split("\n")
        filled = [at for at, line in enumerate(lines) if line.strip()]
        matcher = SequenceMatcher(None, [_hash(lines[at]) for at in filled], written, False)
        blocks = matcher.get_matching_blocks()
        ours = {filled[a + n] for a, _, size in blocks for n in range(size)}
        if not ours:
            return cls("\n".join(lines).strip("\n"))
        # Where our first lines were edited, they go below: what is current must come before them.
        first, last = filled[max(0, blocks[0].a - blocks[0].b)], max(ours)
        own = (lines[at] for at in range(first, last + 1) if at in ours or not lines[at].strip())
        theirs = [line for at, line in enumerate(lines) if at >= first and at not in ours]
        return cls(*("\n".join(part).strip("\n") for part in (lines[:first], own, theirs)))

    def with_ours(self, ours: str, limit: int) -> str:
        """Return the whole text with `ours` as our part. Only that is cut to meet `limit`."""
        room = limit - len(self.above) - len(self.below) - len("\n\n") * 2
        ours = ours.strip("\n")
        while ours and (excess := len(_sealed(ours)) - room) > 0:
            ours = within(len(ours) - excess, ours)
        return "\n\n".join(filter(None, [self.above, ours and _sealed(ours), self.below]))


def rewritten(current: str | None, ours: str, limit: int) -> str:
    return Description.parse(current).with_ours(ours, limit)


def _sealed(ours: str) -> str:
    hashes = " ".join(_hash(line) for line in ours.split("\n") if line.strip())
    return f"{ours}\n\n<!-- mlflow-tune {hashes} -->"


def _hash(line: str) -> str:
    """Hash a line's words. It stays ours if one of its links into the UI is pointed elsewhere."""
    words = _ROUTE.sub("", line).strip()
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:_HASH_LENGTH]
