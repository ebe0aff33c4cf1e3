"""The whole comparison, computed once from the searches' records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlflow_tune.comparison import coverage, findings
from mlflow_tune.comparison.entries import Entry, enter
from mlflow_tune.comparison.holdout_findings import about_holdouts
from mlflow_tune.comparison.overfit import TrainAndTest, fits, in_words
from mlflow_tune.comparison.plateau import Plateau, find_plateau
from mlflow_tune.comparison.verdict import Verdict, judge
from mlflow_tune.records import SearchRecord
from mlflow_tune.report.wording import Finding, counted, reuse_of


@dataclass(frozen=True)
class Compared:
    """Holds the verdict, and all that the comparison's findings, tables and pictures draw on.

    Without a winner there is no plateau, and nothing that would put two searches on one scale.
    """

    entries: Sequence[Entry]
    verdict: Verdict
    axes: Sequence[coverage.CoverageAxis]
    plateau: Plateau | None = None
    fits: Sequence[TrainAndTest] = ()
    # A page gives one answer to a question, so these findings give way to better evidence.
    constant_is_tested: bool = False  # by a promotion
    ranges_are_advised: bool = False  # by an analysis of the parameters

    @property
    def ranked(self) -> list[Entry]:
        """Return the winner, its rivals from the closest on, and then the rest."""
        winner = [self.verdict.winner] if self.verdict.winner else []
        return list(dict.fromkeys([*winner, *self.verdict.leads, *self.entries]))

    def findings(self) -> list[Finding]:
        """Return the findings that the verdict does not already give, warnings first."""
        found = (each for each in self._findings() if each.text not in self.verdict.reason)
        return sorted(found, key=lambda finding: not finding.warning)

    def _findings(self) -> Iterator[Finding]:
        winner = self.verdict.winner
        if winner and winner.winner and self.plateau is not None:
            if not self.constant_is_tested:
                yield from findings.against_constant(winner)
            yield from findings.unequal_budgets(self.entries, winner)
            yield from findings.about_plateau(self.plateau, winner.winner)
            if any(fit.overfitted for fit in self.fits):
                yield Finding(f"{in_words(self.fits, winner)}.", minor=True)
        yield from about_holdouts(self.entries, winner)
        yield from findings.about_coverage(self.entries, self.axes)
        if reused := [it for entry in self.entries for it in entry.record.reused]:
            total = sum(len(entry.record.candidates) for entry in self.entries)
            yield Finding(f"{counted(total, 'candidate')}, {reuse_of(reused)}.")
        for entry in self.ranked:
            yield from findings.about_search(entry, entry is winner)
            if not self.ranges_are_advised:
                yield from findings.about_edges(entry, entry is winner)


def compare_records(records: Sequence[SearchRecord]) -> Compared:
    entries = enter(records)
    verdict, axes = judge(entries), coverage.axes(entries)
    if verdict.winner is None:
        return Compared(entries, verdict, axes)
    plateau = find_plateau(entries, verdict.winner)
    return Compared(entries, verdict, axes, plateau, fits(entries, plateau))
