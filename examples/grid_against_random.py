"""Grid against random search, on the same budget and folds. `cancer.yaml` is this without code.

python examples/grid_against_random.py
"""

from scipy.stats import loguniform
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from mlflow_tune import Comparison, TrackedSearch, compare

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
pipe = Pipeline([("scaler", StandardScaler()), ("model", LogisticRegression(max_iter=1000))])
weights = {"model__class_weight": [None, "balanced"]}
shared = {"cv": StratifiedKFold(5, shuffle=True, random_state=42), "scoring": "accuracy"}

grid = GridSearchCV(pipe, {"model__C": [0.01, 0.1, 1.0, 10.0], **weights}, **shared)
random = RandomizedSearchCV(
    pipe, {"model__C": loguniform(1e-3, 1e3), **weights}, n_iter=8, random_state=42, **shared
)


def main() -> Comparison:
    searches = [TrackedSearch(each, experiment="cancer").fit(X, y) for each in (grid, random)]
    comparison = compare(*searches)
    print(comparison)
    version = comparison.winner.register("cancer")
    print(f"Version {version} is now models:/cancer@challenger.")
    return comparison


if __name__ == "__main__":
    main()
