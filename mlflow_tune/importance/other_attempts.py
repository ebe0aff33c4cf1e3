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
from mlflow_tune.records import SearchRecord, Setup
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
    store, first = searches[0].store, searches[0].record
    where = f"tags.`{names.DATA_DIGEST}` = '{first.setup.data.digest}'"
    known = {_draws(each.record.setup) for each in searches}
    for run in islice(
        search_runs(store, [first.experiment_id], where, page_size=50), _MOST_LOOKED_AT
    ):
        with suppress(InputError):  # it is unfinished, or no longer whole
            other = reader.with_candidates(run, ())[0]
            is_new = _draws(other.setup) not in known and all(
                run.info.run_id != it.run_id_ for it in searches
            )
            if not (is_new and any(score_alike(each.record, other) for each in searches)):
                continue
            if not (search := FinishedSearch.from_store(store, run)).record.is_halving:
                known.add(_draws(other.setup))
                yield search


def _draws(setup: Setup) -> tuple[str, str, str]:
    return setup.estimator_digest, setup.space_digest, setup.folds_digest


def how_to_add_candidates(study: Study, searches: Sequence[FinishedSearch]) -> Iterator[Block]:
    """Say how many more candidates it takes to tell, and how to get just those."""
    lead = study.lead
    if lead.verdict != "too_few" or len(study.by_data_set) > 1 or not lead.space.varied:
        return
    count = len(lead.seen.scores)
    more = candidates_needed(lead.space) - count
    more = more if more > 0 else count  # they differ, and no number is known that shows why
    text = f"About {counted(more, 'more candidate')} should tell. "
    alike = (
        it
        for it in searches
        if it.record.setup.estimator_digest == lead.record.setup.estimator_digest
    )
    drawing = [each for each in alike if _has_room(each.record, more)]
    if not drawing:
        yield Paragraph.of(text, "Add values to the space: only the new candidates will be fitted.")
        return
    search = max(drawing, key=lambda each: each.record.setup.budget or 0)
    setup = search.record.setup
    total = (setup.budget or 0) + more
    if outer := _outer_run(search.store, search.record):
        command = ["mlflow-tune", "run", f"runs:/{outer}/config.yaml", "--budget", str(total)]
        yield Paragraph.of(text, "This fits only the new ones:")
        yield Code(shlex.join([*command, *search.store.as_option()]))
    else:
        seed = "" if setup.seed is None else f", seed={setup.seed}"
        yield Paragraph.of(text, "In the same experiment, this fits only the new ones:")
        yield Code(f"TrackedSearch(search.set_params(n_iter={total}){seed}).fit(X, y)")


def _has_room(record: SearchRecord, more: int) -> bool:
    setup, strategy = record.setup, strategies.named(record.setup.strategy)
    sizes = (
        math.prod(len(it.values) or math.inf for it in space.values()) for space in setup.space
    )
    return bool(strategy and strategy.draws and setup.budget and sum(sizes) >= setup.budget + more)


def _outer_run(store: Store, record: SearchRecord) -> str | None:
    with suppress(StoreError):
        tags = run.data.tags if (run := get_run(store, record.run_id)) else {}
        return tags.get(names.PARENT) if names.NOTES in tags else None
    return None
