"""The ways in which a column can be read, and the choice between them."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from pandas import Series

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.cells import Column, Mask

ANY = "any"


@dataclass(frozen=True)
class Reading:
    """A column's values under one convention, with notes on what was done to get them."""

    values: Series
    notes: tuple[str, ...] = ()
    date_format: str | None = None
    unit: str = ""  # the currency or percent sign that was removed


@dataclass(frozen=True)
class Readings:
    """Holds a column's reading under each convention that fits it.

    A convention is a decimal mark, a date order, or ANY where all give the same values.
    """

    by_convention: Mapping[str, Reading]
    usual: str | None = None  # what such a file means when nothing in it says otherwise
    question: str = ""  # the error, should nothing settle it

    @property
    def evidence(self) -> Set[str]:
        """What this column proves about the others in its file."""
        return self.by_convention.keys() if len(self.by_convention) == 1 else set()

    def settle(self, *clues: Set[str | None], usual: Iterable[str] = ()) -> tuple[str, Reading]:
        """Return the convention that the first clear clue leaves, and its reading, or raise.

        The last clue is what is usual, for such a file and for the caller, if the two agree.
        """
        possible = self.by_convention.keys()
        for clue in (possible, *clues, {self.usual, *usual}):
            if len(conventions := possible & clue) == 1:
                return (settled := next(iter(conventions))), self.by_convention[settled]
        raise InputError(self.question)


def only(values: Series, *notes: str) -> Readings:
    """Return the readings of a column that can be read in just one way."""
    return Readings({ANY: Reading(values, notes)})


def stray_cells(column: Column, kind: str, rows: Mask) -> InputError:
    """Return the error for the `rows` of a column that are not of its kind."""
    return InputError(
        f"Column {column.name!r} holds {kind}, but not in {column.places.first(rows)}. Correct or "
        "empty such cells, or keep the column as text with --text COLUMN (data.text in a config)."
    )
