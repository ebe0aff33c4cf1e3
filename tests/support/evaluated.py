"""Tables with a known truth, and a quick tracked search on them."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from mlflow_tune import TrackedSearch

REGIONS = ["north", "south", "east", "west", "centre"]


def customers(rows, seed=0):
    """Returns the features, and a number that follows from them with even noise."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=["spend", "visits", "noise"])
    X["age"] = random.integers(18, 80, rows)
    X["region"] = random.choice(REGIONS, rows)
    X["plan"] = random.choice(["month", "year"], rows)
    signal = 2.5 * X["spend"] - 1.5 * X["visits"] + 0.8 * (X["plan"] == "month")
    return X, (signal + random.logistic(size=rows)).rename("outcome")


def two_classes(number):
    return pd.Series(np.where(number > 0.8, "left", "stayed"), name="outcome")


def encoded(model=None):
    columns = make_column_transformer(
        (OneHotEncoder(), ["region", "plan"]), remainder="passthrough"
    )
    return make_pipeline(columns, LogisticRegression(max_iter=500) if model is None else model)


def regressor():
    return encoded(Ridge())


def tracked(estimator, X, y, scoring=None, refit=True, **options):
    search = GridSearchCV(estimator, {}, scoring=scoring, refit=refit, cv=2)
    return TrackedSearch(search, seed=0, **options).fit(X, y)
