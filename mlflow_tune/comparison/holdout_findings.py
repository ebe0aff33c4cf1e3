"""What the holdout says of a winner's cross-validated score."""

import math
from collections.abc import Iterator, Sequence

from mlflow_tune.comparison.entries import Entry
from mlflow_tune.records import Holdout
from mlflow_tune.report.wording import Finding, between, counted, gap, listed, metric_label, number


def expectation(winner: Entry, candidates: int) -> str:
    """Say what to expect of the winner on new rows, given how many it was picked from."""
    optimism = f"the best of {candidates:,} scores is optimistic"
    if holdout := winner.record.holdout:
        return f"{_measured(winner, holdout)} {_change(winner, holdout, optimism)}"
    if candidates == 1:
        return "None so far."
    return f"None so far, and {optimism}: test the winner once on rows that no search saw."


def _measured(winner: Entry, holdout: Holdout) -> str:
    score = holdout.score
    ends = between(winner.readable(score.low), winner.readable(score.high))
    interval = "" if math.isnan(score.low) else f" (95% interval {ends})"
    return (
        f"{number(winner.readable(score.value))}{interval} in "
        f"{metric_label(winner.record.setup.scoring)}, on {counted(holdout.rows, 'row')}."
    )


def _change(winner: Entry, holdout: Holdout, optimism: str) -> str:
    score = holdout.score
    drop = winner.score - score.value
    if math.isnan(score.low) or not math.isfinite(drop):
        return "These rows give no interval to judge a change from cross-validation against."
    change = f"That is {gap(abs(drop))} {'worse' if drop > 0 else 'better'} than cross-validated"
    if score.low <= winner.score <= score.high:
        return f"{change}, within the noise of so many rows."
    return f"{change}, more than noise" + (f": {optimism}." if drop > 0 else ".")


def about_holdouts(entries: Sequence[Entry], winner: Entry | None) -> Iterator[Finding]:
    """Yield the rivals' holdout scores, and warn of a winner's drop or of a reused holdout."""
    scored = {each: each.record.holdout for each in entries if each.record.holdout}
    for entry, holdout in scored.items():
        if entry is not winner:
            yield Finding(f"{entry.name} on its holdout: {_measured(entry, holdout)}")
        elif entry.score > holdout.score.high:
            yield Finding(
                "The drop on the holdout is beyond its interval. Either the search overfitted its "
                "folds, or the holdout's rows differ from them: trust the holdout's score.",
                warning=True,
            )
    times = max((holdout.times_scored for holdout in scored.values()), default=0)
    if times > 1:
        names = listed(entry.name for entry, each in scored.items() if each.times_scored > 1)
        yield Finding(
            f"The holdout of {names} has been scored {times:,} times in this experiment. "
            "Each choice made on it makes it less of a test.",
            warning=True,
        )
