"""Whether the forest study's advice helps on data sets that it has not seen.

python -m benchmarks.suggested_space STUDY_RUN

STUDY_RUN is a finished run of examples/forest_study.yaml, in the store that MLFLOW_TRACKING_URI
names. Its data sets are dealt into two halves, and each half is searched, on the study's own
folds, with 10 draws from the space that the other half suggests.

The study's stored candidates are independent draws from the original space, so they give the mean
best of 20 such draws. Their timings are from another moment, so the original space is timed anew,
in CPU seconds, on 5 fresh draws beside each suggested search.
"""

import time

import click
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn import clone

from mlflow_tune.comparison.budgets import expected_best
from mlflow_tune.engine.run_search import run_search
from mlflow_tune.engine.work import EngineOptions
from mlflow_tune.importance.space_config import space_as_config
from mlflow_tune.importance.study import Study
from mlflow_tune.importance.suggestion import to_sklearn
from mlflow_tune.project.data.sources import study_sources
from mlflow_tune.project.plan import make_plan
from mlflow_tune.run.many_tables import config_for_one
from mlflow_tune.run.stored_files import stored_config
from mlflow_tune.search.lookup import find_searches
from mlflow_tune.search.seeds import seeded

SUGGESTED, ORIGINAL, TIMED = 10, 20, 5
COLUMNS = ["suggested, 10", "original, 20", "original, 10", "suggested, s", "original, s"]


class Unheard:
    def started(self, *_):
        pass

    def withdrawn(self, index):
        pass

    def finished(self, candidate):
        pass


def run(plan, **settings):
    """The best score and the CPU seconds of the plan's search, with other settings."""
    search = clone(plan.searches["random"])
    search.set_params(refit=False, n_jobs=1, return_train_score=False, **settings)
    search = seeded(search, plan.config.seed).search
    started = time.process_time()
    run_search(search, plan.train.X, plan.train.y, {}, EngineOptions(), Unheard())
    return search.best_score_, time.process_time() - started


def check_same_folds(plan, record):
    """Stored scores may stand beside new ones only if a stored candidate scores the same again."""
    quickest = min(record.candidates, key=lambda each: each.fit_seconds)
    alone = {name: [value] for name, value in quickest.params.items()}
    score, _ = run(plan, param_distributions=alone, n_iter=1)
    if not np.isclose(score, quickest.mean(record.metric), rtol=1e-12):
        raise click.ClickException(f"{record.name} does not repeat: its data or folds changed.")


def held_out(config, record, space, seed):
    plan = make_plan(config)
    check_same_folds(plan, record)
    best, seconds = run(plan, param_distributions=space, n_iter=SUGGESTED, random_state=seed)
    _, timed = run(plan, n_iter=TIMED, random_state=seed)
    scores = np.sort([each.mean(record.metric) for each in record.candidates])
    stored = [expected_best(scores, len(scores), count)[0] for count in (ORIGINAL, SUGGESTED)]
    return [best, *stored, seconds, timed * ORIGINAL / TIMED]


def report(table):
    print(table.round(4).to_string(), "\n")
    for original in COLUMNS[1:3]:
        gains = table["suggested, 10"] - table[original]
        margin = stats.t.ppf(0.975, len(gains) - 1) * gains.sem()
        print(
            f"Mean best score: {table['suggested, 10'].mean():.4f} against "
            f"{table[original].mean():.4f} ({original}): {gains.mean():+.4f} ± {margin:.4f} (95%); "
            f"at least as good on {(gains > -1e-12).sum()} of {len(gains)}."
        )
    seconds = table[COLUMNS[3:]].sum()
    print(f"CPU time: {seconds.iloc[0] / seconds.iloc[1]:.2f} of the original's 20 draws.")


@click.command(help=__doc__)
@click.argument("study_run")
@click.option("--jobs", default=-1, help="Data sets at a time; -1 is one for each core.")
def main(study_run, jobs):
    config = stored_config(f"runs:/{study_run}/config.yaml", {}, None)
    paths = study_sources(config.data.each)
    records = {each.name.rpartition("/")[0]: each.record for each in find_searches([study_run])}
    names, tasks = sorted(records), {}
    for seen, unseen in (names[::2], names[1::2]), (names[1::2], names[::2]):
        suggestion = Study.of([records[name] for name in seen], {}).suggestion
        print(f"From {', '.join(seen)}:\n{space_as_config(suggestion)}\n", flush=True)
        for name in unseen:
            own = config_for_one(config, paths[name])
            space, seed = to_sklearn(suggestion, []), names.index(name)
            tasks[name] = delayed(held_out)(own, records[name], space, seed)
    rows = Parallel(jobs, verbose=5)(tasks.values())
    report(pd.DataFrame(rows, list(tasks), COLUMNS).sort_index())


if __name__ == "__main__":
    main()
