"""The numbers of an analysis, as DataFrames."""

import numpy as np
import pandas as pd

from mlflow_tune.importance.axes import Floats
from mlflow_tune.importance.effects import SearchEffects
from mlflow_tune.importance.study import Study
from mlflow_tune.report.wording import readable


def in_score_units(search: SearchEffects, scores: Floats) -> Floats:
    """Return scores as people read them, with errors as positive numbers."""
    return np.asarray(readable(1.0, search.record.setup.scoring) * scores)


def importance_frame(study: Study) -> pd.DataFrame:
    """Return the shares of variance, with a row per search and a column per parameter.

    A cell is NaN where the search did not vary the parameter, or has too few candidates for a
    surrogate.
    """
    shares = [search.shares for search in study.searches.values()]
    frame = pd.DataFrame(shares, pd.Index(study.searches, name="search"), list(study.names), float)
    return frame[frame.mean().sort_values(ascending=False, kind="stable").index]


def curve_frame(study: Study) -> pd.DataFrame:
    """Return the score and the fit time at each level of each parameter, by data set."""
    rows = [
        (data_set, name, *level)
        for data_set, search in study.by_data_set.items()
        for name, effect in search.effects.items()
        for level in zip(
            effect.axis.levels, in_score_units(search, effect.scores), effect.seconds, strict=True
        )
    ]
    columns = ["data_set", "parameter", "value", "score", "fit_seconds"]
    return pd.DataFrame(rows, columns=columns, dtype=object).astype(
        dict.fromkeys(columns[3:], float)
    )


def range_frame(study: Study) -> pd.DataFrame:
    """Return the quartiles and the range of each data set's scores, widest range first."""
    rows = {}
    for name, searches in study.data_sets.items():
        metric = searches[0].record.setup.scoring.digest
        alike = [
            each.seen.scores for each in searches if each.record.setup.scoring.digest == metric
        ]
        if (scores := np.concatenate(alike)).size:
            quantiles = in_score_units(searches[0], np.quantile(scores, [0, 0.25, 0.5, 0.75, 1]))
            rows[name] = [*quantiles, np.ptp(scores)]
    columns = ["worst", "worse_quartile", "median", "better_quartile", "best", "range"]
    frame = pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("data_set")
    return frame.sort_values("range", ascending=False, kind="stable")
