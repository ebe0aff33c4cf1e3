"""The searches that `benchmarks.speed` times. They were fixed before the engine was tuned."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import loguniform, uniform
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC

from mlflow_tune import int_loguniform
from mlflow_tune.project.tables import read_table

FOLDS = KFold(5, shuffle=True, random_state=42)
STRATIFIED = StratifiedKFold(5, shuffle=True, random_state=42)


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str  # "small", "shared", "forest" or "unshared": each has its own target
    jobs: int
    store: str  # "sqlite" or "server"
    build: Callable[[], tuple]  # the search, X and y
    needs_data: bool = False


def data_folder():
    """The public tables, or None where MLFLOW_TUNE_TEST_DATA is unset."""
    folder = os.environ.get("MLFLOW_TUNE_TEST_DATA")
    return Path(folder) if folder else None


def keel(path):
    """A KEEL set as numbers: categories by their codes, and 1 for the rarer class."""
    table = read_table(path)
    labels = table.frame[table.target]
    columns = {
        name: column.cat.codes if column.dtype == "category" else column
        for name, column in table.frame.drop(columns=table.target).items()
    }
    rarer = labels.value_counts().idxmin()
    return pd.DataFrame(columns).to_numpy(float), (labels == rarer).to_numpy(int)


def forest_search(n_iter, most_trees, cv=STRATIFIED):
    space = {
        "n_estimators": int_loguniform(10, most_trees),
        "criterion": ["gini", "entropy"],
        "max_depth": int_loguniform(3, 50),
        "max_features": uniform(0.2, 0.8),
        "max_samples": uniform(0.2, 0.8),
    }
    forest = RandomForestClassifier(random_state=42)
    return RandomizedSearchCV(forest, space, n_iter=n_iter, cv=cv, scoring="f1", random_state=42)


def _split_by_type(X, encoder):
    numbers = list(X.select_dtypes("number").columns)
    others = [name for name in X.columns if name not in numbers]
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return ColumnTransformer([("numbers", scaled, numbers), ("others", encoder, others)])


def cancer():
    steps = [("scaler", StandardScaler()), ("model", LogisticRegression(max_iter=1000))]
    grid = {"model__C": [0.01, 0.1, 1.0, 10.0], "model__class_weight": [None, "balanced"]}
    search = GridSearchCV(Pipeline(steps), grid, cv=STRATIFIED, scoring="accuracy")
    return search, *load_breast_cancer(return_X_y=True)


def cheap():
    space = {"alpha": loguniform(1e-4, 1e2)}
    search = RandomizedSearchCV(Ridge(), space, n_iter=200, cv=FOLDS, random_state=42)
    return search, *load_diabetes(return_X_y=True)


def ames():
    X = pd.read_csv(data_folder() / "tables" / "AmesHousing.txt", sep="\t")
    y = np.log(X.pop("SalePrice"))
    X = X.drop(columns=["Order", "PID"])
    columns = _split_by_type(X, OneHotEncoder(handle_unknown="ignore", sparse_output=False))
    grid = {"ridge__alpha": np.logspace(-2, 3, 20).tolist()}
    return GridSearchCV(make_pipeline(columns, Ridge()), grid, cv=FOLDS), X, y


def digits():
    steps = StandardScaler(), PCA(svd_solver="full", random_state=42), KNeighborsClassifier()
    grid = {
        "pca__n_components": [10, 20, 40],
        "kneighborsclassifier__n_neighbors": [1, 3, 5, 9],
        "kneighborsclassifier__weights": ["uniform", "distance"],
    }
    return GridSearchCV(make_pipeline(*steps), grid, cv=STRATIFIED), *load_digits(return_X_y=True)


def wine():
    X = pd.read_csv(data_folder() / "tables" / "winequality-red.csv", sep=";")
    y = X.pop("quality")
    grid = {"n_estimators": [25, 50, 75, 100], "learning_rate": [0.05, 0.2], "max_depth": [2, 3]}
    return GridSearchCV(GradientBoostingRegressor(random_state=42), grid, cv=FOLDS), X, y


def telco():
    X = pd.read_csv(data_folder() / "tables" / "Telco-Customer-Churn.csv", na_values=" ")
    y = (X.pop("Churn") == "Yes").astype(int)
    X = X.drop(columns="customerID")
    model = HistGradientBoostingClassifier(max_leaf_nodes=8, random_state=42)
    pipeline = Pipeline([("columns", _split_by_type(X, OrdinalEncoder())), ("model", model)])
    grid = {"model__max_iter": [25, 50, 100, 150], "model__learning_rate": [0.03, 0.1, 0.3]}
    return GridSearchCV(pipeline, grid, cv=STRATIFIED, scoring="roc_auc"), X, y


def pima():
    return forest_search(8, 1000), *keel(data_folder() / "keel" / "pima.dat")


def svm():
    space = {"C": loguniform(0.1, 100), "gamma": loguniform(1e-3, 1e-1)}
    search = RandomizedSearchCV(SVC(), space, n_iter=12, cv=STRATIFIED, random_state=42)
    return search, *make_classification(3000, 30, n_informative=12, random_state=42)


def large():
    grid = {"C": np.logspace(-4, 1, 8).tolist()}
    search = GridSearchCV(LogisticRegression(), grid, cv=STRATIFIED, scoring="neg_log_loss")
    return search, *make_classification(200_000, 50, n_informative=20, random_state=42)


WORKLOADS = [
    Workload("cancer", "small", 1, "sqlite", cancer),
    Workload("cheap", "small", 1, "sqlite", cheap),
    Workload("ames", "shared", 1, "sqlite", ames, needs_data=True),
    Workload("digits", "shared", 1, "server", digits),
    Workload("wine", "shared", 2, "sqlite", wine, needs_data=True),
    Workload("telco", "shared", 1, "server", telco, needs_data=True),
    Workload("pima", "forest", 1, "sqlite", pima, needs_data=True),
    Workload("svm", "unshared", 2, "server", svm),
    Workload("large", "unshared", 1, "sqlite", large),
]
