"""A small table that grows, and a quick `run` on it that registers the model `churn`."""

import numpy as np
import pandas as pd

from tests.support.commands import facts_of, write_config


def table(rows, start=0):
    """The same ids always give the same rows, so a longer table is a grown one."""
    signal, noise, luck = np.random.default_rng(0).normal(size=(start + rows, 3))[start:].T
    ids = np.arange(start, start + rows)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(ids // 2, unit="D")
    churned = np.where(2 * signal + luck > 0, "yes", "no")
    columns = {"signal": signal.round(6), "noise": noise.round(6), "churned": churned}
    return pd.DataFrame({"id": ids, "shop": ids // 5, "day": day, **columns})


def run(frame, *options, weak=False, strength=1.0, data=None, name="tune.yaml", **keys):
    """A weak run may not see the one column that matters."""
    drop = ["id", "shop", "day", *(["signal"] if weak else [])]
    searches = {"grid": {"space": {"C": [strength]}}}
    keys = {"scoring": "roc_auc", "searches": searches, "register_as": "churn", **keys}
    data = {"drop": drop, **(data or {})}
    config = write_config(frame, data=data, name=name, model="LogisticRegression", **keys)
    return facts_of("run", config, *options)
