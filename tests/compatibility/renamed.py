"""Runs searches under a library in whose source one name has been changed throughout.

python -m tests.compatibility.renamed PACKAGE NAME
"""

import importlib.machinery
import re
import sys
import warnings
from pathlib import Path


def rename(package, name):
    """As a new release would. To be called before the package is imported."""
    assert package not in sys.modules
    loader, pattern, changed = importlib.machinery.SourceFileLoader, rf"(?<!utils\.)\b{name}\b", []
    get_code = loader.get_code

    def get_renamed_code(self, module):
        if module.partition(".")[0] in (package, "skrub"):  # skrub would follow scikit-learn
            source, count = re.subn(pattern, f"{name}_v2", Path(self.path).read_text())
            if count:
                changed.append(module)
                return compile(source, self.path, "exec")
        return get_code(self, module)

    loader.get_code = get_renamed_code
    return changed


def searches():
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.experimental import enable_halving_search_cv  # noqa: F401
    from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    from mlflow_tune import TPESearchCV

    forest = RandomForestClassifier(3, random_state=0)
    model = Pipeline([("scale", StandardScaler()), ("model", forest)])
    boosting = HistGradientBoostingClassifier(min_samples_leaf=3, random_state=0)
    space = [{"model__n_estimators": [2, 5]}, {"model": [boosting], "model__max_iter": [2, 9]}]
    yield GridSearchCV(model, space, cv=2, scoring=["f1", "roc_auc"], refit="roc_auc")
    depths = {"max_depth": [1, 2, 3, 4]}
    yield HalvingGridSearchCV(forest, depths, cv=2, min_resources=30, random_state=0)
    yield TPESearchCV(forest, depths, n_iter=4, cv=2, random_state=0)


def check_tracked(client, search, run_id, plain):
    import mlflow
    import numpy as np

    from tests.support.searches import X, assert_stored_whole

    for key, expected in plain.cv_results_.items():
        if "_test_" in key:
            np.testing.assert_array_equal(search.cv_results_[key], expected)
    assert_stored_whole(client, run_id, search.cv_results_)
    uri = client.get_run(run_id).data.tags["tune.model_version"]
    served = mlflow.pyfunc.load_model(uri).predict(X, params={"method": "predict_proba"})
    np.testing.assert_array_equal(served, plain.predict_proba(X))


def main(package, name):
    changed = rename(package, name)
    import mlflow
    from sklearn import clone

    import mlflow_tune
    from tests.support.searches import X, y

    warnings.simplefilter("ignore")
    client = mlflow.MlflowClient()
    for search in searches():
        plain = clone(search).fit(X, y)
        tracked = mlflow_tune.TrackedSearch(search, register_as="model").fit(X, y)
        check_tracked(client, tracked, tracked.run_id_, plain)
        assert bool(tracked.finished_.record.full_folds) == ("iter" in plain.cv_results_)
    plain = next(searches()).fit(X, y)
    mlflow_tune.autolog(register_as="model")
    logged = next(searches()).fit(X, y)
    check_tracked(client, logged, logged.run_id_, plain)
    assert changed, f"No module that was imported uses {name}."


if __name__ == "__main__":
    main(*sys.argv[1:])
