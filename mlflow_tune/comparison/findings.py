"""What a reader should know beside the verdict, in words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlflow_tune.comparison import budgets, coverage
from mlflow_tune.comparison.entries import Entry
from mlflow_tune.comparison.plateau import Plateau, cheapest, simplest
from mlflow_tune.records import Candidate
from mlflow_tune.report.reasons import Reasons
from mlflow_tune.report.wording import (
    Finding,
    between,
    counted,
    duration,
    gap,
    listed,
    number,
    why_no_winner,
)
from mlflow_tune.stats.intervals import corrected_difference
from mlflow_tune.values import label, settings, short_names, value_key

_MOST_AXES = 2


def about_search(entry: Entry, is_winner: bool) -> Iterator[Finding]:
    """Yield the findings about one search, which hold whether or not it can be compared."""
    if entry.winner is None:
        yield Finding(why_no_winner(entry.record, entry.name), warning=True)
    if not entry.record.setup.repeatable:
        yield Finding(
            f"{entry.name} cannot be repeated: some of its randomness has no seed. "
            "Give the sampler, the cv and the model each a whole number as random_state.",
            warning=True,
        )
    for find in (_failures, _cut_short, _small_space, _ties):
        yield from find(entry)
    for finding in _warnings(entry):
        yield finding if is_winner else replace(finding, minor=True)


def _failures(entry: Entry) -> Iterator[Finding]:
    for line in Reasons.of_errors(entry.record.failed).lines(len(entry.tried), "failed"):
        yield Finding(f"{entry.name}: {line}.", warning=True)
    ran = [each for each in entry.record.candidates if not each.error and not each.dropped]
    if not entry.is_halving and (unscored := len(ran) - len(entry.scored)):
        text = f"{entry.name}: {counted(unscored, 'candidate')} got no finite score."
        yield Finding(text, warning=True)


def _cut_short(entry: Entry) -> Iterator[Finding]:
    record = entry.record
    proposed = record.n_proposed or record.setup.budget or 0
    if proposed > len(record.candidates):
        cause = "its time ran out" if record.setup.time_budget is not None else "it stopped"
        yield Finding(
            f"{entry.name} ran {len(record.candidates):,} of {proposed:,} candidates "
            f"before {cause}."
        )
    if dropped := record.n_dropped:
        yield Finding(
            f"{entry.name}: racing dropped {dropped:,} of "
            f"{len(record.candidates):,} candidates early; those have no mean to compare.",
            minor=True,
        )
    if entry.is_halving and entry.winner:
        yield Finding(
            f"{entry.name}: its rounds had only part of the resources, so just "
            "its winner, scored again on the full folds, is compared.",
            minor=True,
        )


def _small_space(entry: Entry) -> Iterator[Finding]:
    size = coverage.space_size(entry)
    if entry.record.setup.strategy.endswith("random") and 1 < size <= len(entry.tried):
        yield Finding(
            f"{entry.name} drew {len(entry.tried):,} candidates from a space of only "
            f"{size:,.0f}: a grid would have covered it, each candidate once.",
            warning=True,
        )


def about_edges(entry: Entry, is_winner: bool) -> Iterator[Finding]:
    if entry.winner is None:
        return
    names = short_names(entry.winner.params)
    for name, end, is_clear in coverage.edges(entry):
        yield Finding(
            f"{entry.name}: the best {names[name]}, {label(entry.winner.params[name])}, is at the "
            f"{end} edge of its range. "
            + (
                "A better value may lie beyond: widen the range."
                if is_clear
                else "Values inside the range do about as well."
            ),
            minor=not (is_clear and is_winner),
        )


def _ties(entry: Entry) -> Iterator[Finding]:
    if entry.winner and len(entry.tied) > 1:
        numbers = listed(f"#{each.index}" for each in entry.tied)
        yield Finding(
            f"{entry.name}: {len(entry.tied):,} candidates tie for its best score ({numbers}). "
            f"That score gives no reason to prefer #{entry.winner.index}, the one picked.",
            minor=True,
        )


def _warnings(entry: Entry) -> Iterator[Finding]:
    warned = [each for each in entry.tried if each.warnings]
    if warned:
        kinds = dict.fromkeys(text.partition(":")[0] for each in warned for text in each.warnings)
        also = ", its winner among them" if entry.winner and entry.winner.warnings else ""
        yield Finding(
            f"{entry.name}: {counted(len(warned), 'candidate')} gave {listed(kinds)}{also}.",
            minor=not also,
        )


def against_constant(winner: Entry) -> Iterator[Finding]:
    """Yield a warning if the winner is not clearly better than a constant prediction."""
    baseline, setup = winner.record.baseline, winner.record.setup
    if len(baseline) != len(winner.winner_folds) or not all(map(math.isfinite, baseline)):
        return
    lead = corrected_difference(
        winner.winner_folds, baseline, setup.fold_sizes, scoring=setup.scoring
    )
    too_coarse = all(test == 1 for _, test in setup.fold_sizes)
    scores = " against ".join(
        number(winner.readable(score)) for score in (winner.score, winner.score - lead.value)
    )
    if lead.value <= 0:
        yield Finding(
            f"On the folds, the winner is no better than a constant prediction: {scores}. "
            "Check the target, the features and the scoring before you ship it.",
            warning=True,
        )
    elif lead.low <= 0 and not too_coarse:
        yield Finding(
            f"On the folds, the winner is not clearly better than a constant prediction: {scores}, "
            f"a lead of {gap(lead.value)} that is within their noise.",
            warning=True,
        )


def unequal_budgets(entries: Sequence[Entry], winner: Entry) -> Iterator[Finding]:
    """Yield what each search would reach with the smallest budget, if their budgets differ."""
    entries = [each for each in entries if each.winner]
    counts = [len(each.tried) for each in entries]
    if len(set(counts)) > 1:
        tried = listed(f"{each.name} {len(each.tried):,}" for each in entries)
        at_smallest = "; ".join(_at_budget(each, min(counts)) for each in entries)
        yield Finding(
            f"Unequal budgets, in candidates tried: {tried}. "
            f"With {counted(min(counts), 'candidate')} each, {at_smallest}.",
            minor=len(winner.tried) == min(counts) or min(counts) == 1,
        )


def _at_budget(entry: Entry, count: int) -> str:
    stage = budgets.stage(entry, count)
    if stage is None:
        cause = (
            "drops candidates as it goes"
            if budgets.drops_candidates(entry)
            else "had only failures"
        )
        return f"{entry.name} has no score, as it {cause}"
    best = number(entry.readable(stage.best))
    if count == len(entry.tried) or budgets.learns_as_it_goes(entry):
        return f"{entry.name} reached {best}"
    band = between(entry.readable(stage.low), entry.readable(stage.high))
    spread = "" if band == best else f" ({band} in 8 of 10 orders)"
    return f"{entry.name} would expect {best}{spread}"


def about_plateau(plateau: Plateau, best: Candidate) -> Iterator[Finding]:
    """Yield the plateau's extent, and its members that are simpler or cheaper than the winner."""
    winner = plateau.winner
    distinct = {
        tuple((name, value_key(value)) for name, value in sorted(each.params.items()))
        for _, each in plateau
    }
    if len(distinct) > 1:
        scored = sum(len(entry.scored) for entry in plateau.members)
        scores = between(*(winner.readable(end(plateau.scores)) for end in (min, max)))
        yield Finding(
            f"A plateau: {len(plateau):,} of {scored:,} scored candidates are within noise "
            f"of the best ({scores}), so the exact settings matter little there.",
            minor=True,
        )
    for kind, member in (
        ("simplest", simplest(plateau, best)),
        ("cheapest", cheapest(plateau, best)),
    ):
        if member:
            entry, candidate = member
            score = number(entry.readable(entry.means[candidate.index]))
            cost = f", in {duration(candidate.fit_seconds)} against {duration(best.fit_seconds)}"
            yield Finding(
                f"The {kind} candidate on the plateau is {entry.name} "
                f"#{candidate.index} ({settings(candidate.params)}): "
                f"{score}{cost if kind == 'cheapest' else ''}.",
                minor=True,
            )


def about_coverage(
    entries: Sequence[Entry], axes: Sequence[coverage.CoverageAxis]
) -> Iterator[Finding]:
    """Yield how differently the searches spread over the numbers that several of them varied."""
    shared = [
        (axis, explorers)
        for axis in axes
        if axis.numeric
        and len(explorers := [each for each in entries if axis.name in each.varied]) > 1
        and any(each.varied[axis.name] != explorers[0].varied[axis.name] for each in explorers)
    ]
    for axis, explorers in shared[:_MOST_AXES]:
        spreads = "; ".join(_spread(each, axis) for each in explorers[:4])
        yield Finding(f"Coverage of {axis.short_name}: {spreads}.", minor=True)


def _spread(entry: Entry, axis: coverage.CoverageAxis) -> str:
    values = entry.varied[axis.name]
    span = f"from {label(values[0])} to {label(values[-1])}"
    if axis.log:
        span = f"over {math.log10(values[-1] / values[0]):.1f} decades, {span}"
    return f"{entry.name} tried {len(values):,} values {span}"
