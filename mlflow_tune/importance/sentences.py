"""An analysis in sentences."""

import math
from collections import Counter
from collections.abc import Iterator

from mlflow_tune import strategies
from mlflow_tune.importance.advice import Advice
from mlflow_tune.importance.effects import NOTABLE_SHARE, SearchEffects, candidates_needed
from mlflow_tune.importance.study import Study
from mlflow_tune.importance.suggestion import Range, offer_of
from mlflow_tune.report.wording import Finding, counted, gap, listed, metric_label
from mlflow_tune.values import label

ROUGH = 0.5  # below this R² on unseen candidates, a surrogate misses more than it explains


def headline(study: Study) -> str:
    if not study.advice:
        if study.lead.verdict == "too_few":
            return "Too few candidates to tell which parameters matter"
        return "No parameter measurably matters"
    name, advice = next(iter(study.advice.items()))
    return f"{study.names[name]} matters most: {instruction(advice, 'it ')}"


def top_line(study: Study) -> str:
    """Return the headline as a sentence that stands alone."""
    if study.advice:
        return f"{headline(study)}."
    return f"{headline(study)}: {why_no_advice(study.lead)}."


def instruction(advice: Advice, subject: str = "") -> str:
    """Put advice in words, as in "tune over 2 to 8"."""
    offer = offer_of(advice)
    if isinstance(offer, Range):
        values = f"{label(offer.low)} to {label(offer.high)}"
    else:
        values = listed(map(label, offer), limit=6)
    link = {"fix": "at", "tune": "over", "widen": "to span"}[advice.action]
    return f"{advice.action} {subject}{link} {values}"


def why_no_advice(search: SearchEffects) -> str:
    count = len(search.seen.scores)
    worked = f"{counted(count, 'distinct candidate')} worked"
    if search.verdict == "within_noise":
        return f"the differences among {counted(count, 'candidate')} look like noise"
    if count < (needed := candidates_needed(search.space)):
        return f"{worked}, and it takes at least {needed}"
    return (
        f"the scores of {counted(count, 'candidate')} differ, but it takes more to show the cause"
    )


def metric(study: Study) -> str:
    labels = {metric_label(each.record.setup.scoring) for each in study.searches.values()}
    return labels.pop() if len(labels) == 1 else "score"


def basis(study: Study) -> str:
    """Say what the advice rests on, and how far to trust it."""
    by_data_set = list(study.by_data_set.values())
    candidates = counted(sum(len(each.seen.scores) for each in by_data_set), "distinct candidate")
    if len(by_data_set) > 1:
        verdicts = Counter(each.verdict for each in by_data_set)
        text = (
            f"From {candidates} on {len(by_data_set)} data sets, by {metric(study)}. "
            f"Some parameter measurably matters on {verdicts['measured']} of them"
        )
        few = f", and {verdicts['too_few']} have too few candidates to tell"
        return f"{text}{few if verdicts['too_few'] else ''}."
    search = study.lead
    if search.verdict != "measured":
        return f"No advice: {why_no_advice(search)}."
    return (
        f"From {candidates} of {search.record.name}, by {metric(study)}. A surrogate of their "
        f"scores explains {percent(max(search.quality, 0))} of the variance among candidates that "
        f"it did not see. Differences below {gap(search.noise)} count as noise."
    )


def percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.0%}"


def findings(study: Study) -> Iterator[Finding]:
    for name, reason in study.failures.items():
        yield Finding(f"{name} is left out: {reason}", warning=True)
    by_data_set = list(study.by_data_set.values())
    if len(by_data_set) == 1:
        yield from _of_one_search(study)
    if study.grid_against_random:
        yield Finding(grid_against_random(study))
    if len(study.models) > 1:
        yield Finding(
            f"The searches tune different models. The advice is for {study.models[0]}, which did "
            "best; analyze another search alone to get advice for its model."
        )
    # Of every search, as each one's own page counts them, whichever the advice rests on.
    if failed := sum(len(each.seen.failed) for each in study.searches.values()):
        yield Finding(
            "Left out for a failed fold or a score that is not finite: "
            f"{counted(failed, 'candidate')}. A value that never worked is not suggested again."
        )
    yield from map(Finding, _of_the_evidence(by_data_set))


def grid_against_random(study: Study) -> str:
    outcomes = Counter(pair.winner for pair in study.grid_against_random.values())
    ahead = sum(pair.lead > 0 for pair in study.grid_against_random.values())
    return (
        f"Grid against random: {counted(outcomes['grid'], 'win')}, "
        f"{counted(outcomes[None], 'tie')} and {counted(outcomes['random'], 'loss', 'losses')} for "
        f"the grid, where a difference within the folds' noise is a tie. Its best score is the "
        f"higher one on {ahead} of {counted(len(study.grid_against_random), 'data set')}."
    )


def _of_one_search(study: Study) -> Iterator[Finding]:
    search = study.lead
    if search.verdict == "measured" and search.quality < ROUGH:
        yield Finding(
            "Much of the variance is noise or is missed by the surrogate, so the shares and ranges "
            "are rough. More candidates or more folds would sharpen them."
        )
    if pair := search.interaction:
        names = f"{study.names[pair.first.name]} and {study.names[pair.second.name]}"
        if pair.share >= NOTABLE_SHARE:
            share = percent(pair.share)
            text = f"The strongest interaction is between {names}: {share} of the variance."
        else:
            text = f"The parameters act almost independently; {names} interact the most."
        yield Finding(text)
    costly = [
        f"{effect.cost_ratio:.1f}× with {study.names[name]}"
        for name, effect in search.effects.items()
        if effect.costly
    ]
    if costly and search.verdict != "too_few":
        yield Finding(f"Fit time varies {listed(costly)}.")


def _of_the_evidence(searches: list[SearchEffects]) -> Iterator[str]:
    used = {each.record.setup.strategy for each in searches}
    if floored := sum(each.seen.n_floored for each in searches):
        yield (
            f"Capped, for scoring far worse than the rest and than a constant prediction: "
            f"{counted(floored, 'candidate')}."
        )
    if any(candidate.dropped for each in searches for candidate in each.record.candidates):
        yield "Candidates that racing dropped count by the folds that they ran."
    known = filter(None, map(strategies.named, sorted(used)))
    yield from dict.fromkeys(each.caveat for each in known if each.caveat)
