"""What changed from one attempt to the next, in a few words."""

from collections.abc import Callable, Iterator

from mlflow_tune.records import Setup, changed_code
from mlflow_tune.report.wording import listed
from mlflow_tune.tracking import names
from mlflow_tune.tracking.history.attempts import Attempt
from mlflow_tune.values import short_names

# Each part, and the changes that would explain a change in it, so that only the cause is named.
_PARTS: dict[str, tuple[Callable[[Setup], object], set[str]]] = {
    "data": (lambda it: it.data.digest, set()),
    "folds": (lambda it: it.folds_digest, {"data"}),
    "weights": (lambda it: it.data.fit_params_digest, {"data"}),
    "scoring": (lambda it: (it.scoring.digest, it.scoring.all_digest), set()),
    "model": (lambda it: it.estimator, set()),
    "fixed settings": (lambda it: it.estimator_digest, {"model", "seed"}),
    "strategy": (lambda it: it.strategy, set()),
    "racing": (lambda it: it.race, set()),
    "time budget": (lambda it: it.time_budget, set()),
}


def changes(before: Attempt, now: Attempt) -> list[str]:
    assert before.lead and now.lead
    old, new = before.lead.setup, now.lead.setup
    seeds = [
        {value for it in each.records for value in it.setup.seeds.values()}
        for each in (before, now)
    ]
    found = ["seed"] * bool(all(seeds) and seeds[0] != seeds[1] and old.seed != new.seed)
    for name, (part, causes) in _PARTS.items():
        first, second = ({part(it.setup) for it in each.records} for each in (before, now))
        found += [name] * (first != second and causes.isdisjoint(found))
    found += [] if "model" in found else _of_the_space(before, now)
    found += ["your code"] * bool(changed_code(old.code, new.code))
    found += ["libraries"] * bool(changed_code(old.versions, new.versions))
    found += ["a file or the machine"] * any(each.outdates for each in now.records)
    searches = [{it.setup.space_digest for it in each.records} for each in (before, now)]
    found += ["search settings"] * (not found and searches[0] != searches[1])
    return [*found, *_of_the_end(before, now)]


def _of_the_space(before: Attempt, now: Attempt) -> Iterator[str]:
    old, new = (
        {
            (name, it.text)
            for record in each.records
            for space in record.setup.space
            for name, it in space.items()
        }
        for each in (before, now)
    )
    if moved := sorted(short_names({name for name, _ in old ^ new}).values()):
        yield f"values of {listed(moved, 3)}"
    sizes = [sum(it.setup.budget or 0 for it in each.records) for each in (before, now)]
    if all(sizes) and sizes[0] != sizes[1]:
        yield f"{sizes[0]:,} → {sizes[1]:,} candidates"


def _of_the_end(before: Attempt, now: Attempt) -> Iterator[str]:
    if before.winner and now.winner:
        for word, part in (
            ("threshold", lambda run: run.data.metrics.get("threshold") is not None),
            ("refit", lambda run: names.TRAINED_ON_HOLDOUT in run.data.tags),
        ):
            old, new = (any(map(part, each.searches)) for each in (before, now))
            yield from [word] * (old != new)
