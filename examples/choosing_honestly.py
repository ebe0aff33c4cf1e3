"""Choosing a churn model honestly: one split, then five folds, then one look at the test rows.

python examples/choosing_honestly.py
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedKFold,
    StratifiedShuffleSplit,
    train_test_split,
)
from sklearn.tree import DecisionTreeClassifier

from mlflow_tune import Comparison, TrackedSearch, compare


def made_up_customers(count: int = 400) -> tuple[pd.DataFrame, pd.Series]:
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "tenure": random.integers(1, 72, count),
            "monthly_charge": random.normal(65, 20, count).round(2),
            "support_calls": random.poisson(1.5, count),
            "monthly_contract": random.integers(0, 2, count),
        }
    )
    risk = X @ [-0.06, 0.03, 0.6, 1.5] - 2.4
    return X, (risk + random.logistic(size=count) > 0).astype(int)


X, y = made_up_customers()
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
ONE_SPLIT = StratifiedShuffleSplit(1, test_size=0.25, random_state=0)  # 60/20/20 in all
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)

tree = DecisionTreeClassifier(random_state=0)
FAMILIES = {
    "logistic": (LogisticRegression(max_iter=1000), {"C": [1.0]}),
    "shallow tree": (tree, {"max_depth": [2]}),
    "deep tree": (tree, {"max_depth": [10]}),
}
TREE_GRID = {"max_depth": [1, 2, 3, 4, 6, 8], "min_samples_leaf": [1, 5, 20]}


def tracked(name: str, model: object, grid: dict, cv: object) -> TrackedSearch:
    search = GridSearchCV(model, grid, scoring="accuracy", cv=cv, return_train_score=True)
    return TrackedSearch(search, name=name, experiment="churn").fit(X_train, y_train)


def compare_families(cv: object) -> Comparison:
    return compare(*(tracked(name, *family, cv) for name, family in FAMILIES.items()))


def main() -> tuple[Comparison, Comparison, Comparison]:
    # One split shows that the deep tree overfits, but cannot tell a lead from luck.
    on_one_split = compare_families(ONE_SPLIT)
    on_folds = compare_families(FOLDS)

    finalists = [tracked("tree grid", tree, TREE_GRID, FOLDS), on_folds.winner]
    compare(*finalists).winner.score_holdout(X_test, y_test)  # the winner alone, once
    final = compare(*finalists)  # now with the test score, set against the folds'

    print(on_one_split, on_folds, final, sep="\n\n")
    return on_one_split, on_folds, final


if __name__ == "__main__":
    main()
