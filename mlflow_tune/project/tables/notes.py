"""What was done to a file's content, collected for the user. A note never quotes a cell."""

from collections.abc import Sequence

_LISTED = 6


class Notes:
    """Collects one sentence for each thing done, however many columns or lines it was done to."""

    def __init__(self) -> None:
        self._subjects: dict[str, list[str]] = {}

    def add(self, done: str, *subjects: str) -> None:
        self._subjects.setdefault(done, []).extend(subjects)

    def sentences(self) -> tuple[str, ...]:
        return tuple(
            f"{done}: {listed(subjects)}." for done, subjects in self._subjects.items() if subjects
        )


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _LISTED
    return ", ".join(names[:_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
