"""What an analysis takes from other attempts, and what it asks of the next one."""

import math
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from mlflow_tune import strategies
from mlflow_tune.errors import InputError, StoreError
from mlflow_tune.importance.effects import candidates_needed
from mlflow_tune.importance.same_model import score_alike
from mlflow_tune.importance.study import Study
from mlflow_tune.records import Dimension, SearchRecord, Setup
from mlflow_tune.report.page import Block, Code, Paragraph
from mlflow_tune.report.wording import counted
from mlflow_tune.search.finished_search import FinishedSearch
from mlflow_tune.tracking import names, reader
from mlflow_tune.tracking.queries import get_run, search_runs
from mlflow_tune.tracking.store import Store

_MOST_LOOKED_AT, _MOST_ADDED = 200, 12


def with_other_attempts(searches: Sequence[FinishedSearch]) -> list[FinishedSearch]:
    """Add the experiment's other searches of the same model that would score a setting alike.

    A search that only repeats another adds nothing, and a study stays as it is.
    """
    found = list(searches)
    if len({each.record.setup.data.digest for each in found}) == 1:
        with suppress(StoreError):  # the given ones are in memory
            found += islice(_alike(searches), _MOST_ADDED)
    return found


def _alike(searches: Sequence[FinishedSearch]) -> Iterator[FinishedSearch]:
    store, given = searches[0].store, [each.record for each in searches]
    where = f"tags.`{names.DATA_DIGEST}` = '{given[0].setup.data.digest}'"
    runs = search_runs(store, [given[0].experiment_id], where, page_size=50)
    known, outdated = {_draws(each.setup) for each in given}, set[str]()
    for run in islice(runs, _MOST_LOOKED_AT):
        with suppress(InputError):  # it is unfinished, or no longer whole
            other = reader.with_candidates(run, ())[0]
            outdated.update(other.outdates)
            if _draws(other.setup) in known or not any(_adds_to(it, other) for it in given):
                continue
            search = FinishedSearch.from_store(store, run)
            lineages = {it.lineage for each in (search.record, *given) for it in each.candidates}
            if not (search.record.is_halving or lineages & outdated):
                known.add(_draws(other.setup))
                yield search


def _adds_to(given: SearchRecord, other: SearchRecord) -> bool:
    ours, theirs = ({name for space in it.setup.space for name in space} for it in (given, other))
    return ours == theirs and score_alike(given, other)


def _draws(setup: Setup) -> tuple[str, str, str]:
    return setup.estimator_digest, setup.space_digest, setup.folds_digest


def how_to_add_candidates(study: Study, searches: Sequence[FinishedSearch]) -> Iterator[Block]:
    """Say how many more candidates it takes to tell, and how to get them."""
    lead = study.lead
    if lead.verdict != "too_few" or len(study.by_data_set) > 1 or not lead.space.varied:
        return
    count = len(lead.seen.scores)
    more = candidates_needed(lead.space) - count
    more = more if more > 0 else count  # they differ, and no number is known that shows why
    text = f"About {counted(more, 'more candidate')} should tell. "
    alike = [it for it in searches if score_alike(it.record, lead.record)]
    drawing = [each for each in alike if _can_draw(each.record, count + more)]
    if any(len(each.record.candidates) < each.record.n_proposed for each in alike):
        yield Paragraph.of(text, "The time budget ran out, so raise it.")
    elif not drawing:
        yield Paragraph.of(text, "Add values to the space.")
    else:
        search = max(drawing, key=lambda each: each.record.setup.budget or 0)
        yield Paragraph.of(text, "This draws them, and reuses what it can:")
        yield Code(_drawing(search, (search.record.setup.budget or 0) + more))


def _drawing(search: FinishedSearch, total: int) -> str:
    setup = search.record.setup
    if outer := _outer_run(search.store, search.record):
        command = ["mlflow-tune", "run", f"runs:/{outer}/config.yaml", "--budget", str(total)]
        return shlex.join([*command, *search.store.as_option()])
    seed = "" if setup.seed is None else f", seed={setup.seed}"
    experiment = search.store.experiment_name(search.record.experiment_id)
    arguments = f"search.set_params(n_iter={total}){seed}, experiment={experiment!r}"
    return f"TrackedSearch({arguments}).fit(X, y)"


def _can_draw(record: SearchRecord, distinct: int) -> bool:
    setup, strategy = record.setup, strategies.named(record.setup.strategy)
    size = sum(math.prod(map(_size, space.values())) for space in setup.space)
    return bool(strategy and strategy.draws and setup.budget and size >= distinct)


def _size(dimension: Dimension) -> float:
    if dimension.integer and dimension.quantiles:
        return dimension.quantiles[-1] - dimension.quantiles[0] + 1
    return len(dimension.values) or math.inf


def _outer_run(store: Store, record: SearchRecord) -> str | None:
    with suppress(StoreError):
        tags = run.data.tags if (run := get_run(store, record.run_id)) else {}
        return tags.get(names.PARENT) if names.NOTES in tags else None
    return None
