"""What the holdout says of a winner's cross-validated score, and of its tuned threshold."""

import math
from collections.abc import Iterator, Sequence

from mlflow_tune.comparison.entries import Entry
from mlflow_tune.records import Estimate, Holdout
from mlflow_tune.report.wording import (
    Finding,
    gap,
    holdout_scores,
    listed,
    number,
    readable,
    score_text,
)


def expectation(winner: Entry, candidates: int) -> str:
    """Say what to expect of the winner on new rows, given how many it was picked from."""
    if holdout := winner.record.holdout:
        at = ", at the tuned threshold" if holdout.untuned else ""
        return f"{holdout_scores(winner.record, holdout)}{at}. {_change(winner, holdout)}"
    if candidates <= 1:
        return "None so far."
    optimism = f"the best of {candidates:,} scores is optimistic"
    return f"None so far, and {optimism}: test the winner once on rows that no search saw."


def _like_the_folds(holdout: Holdout) -> Estimate:
    """Return the holdout's score of the model as the folds scored it: with no tuned threshold."""
    return holdout.untuned.score if holdout.untuned else holdout.score


def _change(winner: Entry, holdout: Holdout) -> str:
    score = _like_the_folds(holdout)
    drop = winner.score - score.value
    if math.isnan(score.low) or not math.isfinite(drop):
        return "These rows give no interval to judge a change from cross-validation against."
    subject = "That is"
    if score.value != holdout.score.value:
        subject = f"At the default threshold it is {number(winner.readable(score.value))},"
    change = f"{subject} {gap(abs(drop))} {'worse' if drop > 0 else 'better'} than cross-validated"
    if score.low <= winner.score <= score.high:
        return f"{change}, within the noise of so many rows."
    return f"{change}, more than noise."


def threshold_gain(holdout: Holdout | None) -> str:
    """Say what tuning the threshold changed, by the scorer that it was tuned for."""
    before = holdout and holdout.untuned and holdout.untuned.by_threshold_scorer
    if not (holdout and before and (after := holdout.by_threshold_scorer)):
        return "The folds were scored at the default threshold, and no holdout shows what it gains."
    return (
        f"On the holdout it gives {score_text(after.value, after.scoring)}, where the default "
        f"threshold gives {number(readable(before.value, after.scoring))}."
    )


def about_holdouts(entries: Sequence[Entry], winner: Entry | None) -> Iterator[Finding]:
    """Yield the rivals' holdout scores, and warn of a winner's drop or of a reused holdout."""
    scored = {each: each.record.holdout for each in entries if each.record.holdout}
    for entry, holdout in scored.items():
        if entry is not winner:
            yield Finding(f"{entry.name} on its holdout: {holdout_scores(entry.record, holdout)}.")
        elif entry.score > _like_the_folds(holdout).high:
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
