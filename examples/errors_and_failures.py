"""An error read as a heat map in which lower is better, and candidates that fail unnoticed.

python examples/errors_and_failures.py
"""

import warnings

import pandas as pd
from scipy.stats import loguniform
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

from mlflow_tune import Comparison, TrackedSearch, compare

X, y = load_diabetes(return_X_y=True, as_frame=True)
ITERATIONS = [500, 1000, 1500, 2000]
RMSE = "neg_root_mean_squared_error"

grid = GridSearchCV(
    Lasso(), {"alpha": [0.001, 0.01, 0.1, 1.0], "max_iter": ITERATIONS}, scoring=RMSE
)
space = {"alpha": loguniform(0.001, 1.0), "max_iter": ITERATIONS}
draws = RandomizedSearchCV(Lasso(), space, n_iter=16, scoring=RMSE, random_state=0)

# The default solver cannot do an l1 penalty (l1_ratio=1), so half of these candidates fail.
logistic = GridSearchCV(LogisticRegression(), {"l1_ratio": [1, 0], "max_iter": ITERATIONS})
one_hot = pd.get_dummies(X[["age", "bmi", "bp"]].apply(pd.qcut, q=4, labels=list("abcd")))
is_severe = y > y.median()


def table_of_errors() -> Comparison:
    """Its run in the MLflow UI holds the heat map."""
    return compare(
        *(TrackedSearch(each, experiment="diabetes").fit(X, y) for each in (grid, draws))
    )


def failing_candidates() -> TrackedSearch:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this hides the failures from plain scikit-learn's users
        return TrackedSearch(logistic, name="logistic", experiment="diabetes").fit(
            one_hot, is_severe
        )


if __name__ == "__main__":
    print(table_of_errors())
    failing_candidates()
