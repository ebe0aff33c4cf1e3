"""A network behind PCA: nested parameter names, convergence warnings, and a logged seed.

The network has no `random_state`, so each run differs. Pass the logged seed to repeat one:

    python examples/nested_pipeline.py [SEED]
"""

import sys

from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline

from mlflow_tune import TrackedSearch, compare

X, y = load_iris(return_X_y=True)
SOLVERS = ["lbfgs", "adam", "sgd"]
ALPHAS = [10.0**-power for power in range(1, 8)]

network = MLPClassifier(hidden_layer_sizes=(16,), max_iter=100)
alone = GridSearchCV(network, {"solver": SOLVERS, "alpha": ALPHAS}, scoring="accuracy", cv=3)
behind_pca = GridSearchCV(
    Pipeline([("pca", PCA()), ("clf", network)]),
    {"pca__n_components": [2, 3], "clf__solver": SOLVERS, "clf__alpha": ALPHAS},
    scoring="accuracy",
    cv=3,
)


def main(seed: int | None = None) -> tuple[TrackedSearch, TrackedSearch]:
    first = TrackedSearch(alone, name="network", experiment="iris", seed=seed).fit(X, y)
    second = TrackedSearch(behind_pca, name="pca", experiment="iris", seed=first.seed_).fit(X, y)
    print(compare(first, second))
    print(f"To repeat this exactly, pass the seed {first.seed_}.")
    return first, second


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else None)
