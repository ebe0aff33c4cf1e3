"""The local file that `--save-holdout` asks for: the holdout's rows, with their predictions."""

import logging
from pathlib import Path
from typing import Any

from mlflow_tune.evaluation.predict import beside, predictions
from mlflow_tune.evaluation.prediction_file import write_file
from mlflow_tune.project.data.sources import read_source
from mlflow_tune.project.plan import Plan

_log = logging.getLogger("mlflow_tune")


class HoldoutFile:
    """Reads the rows at once, with their ids as written, and writes them when there is a model."""

    def __init__(self, path: Path, plan: Plan) -> None:
        assert plan.holdout
        data = plan.config.data
        table = read_source(data.but(text=[*data.text, *plan.identifiers])).frame
        self._path, self._X, self._rows = path, plan.holdout.X, table.loc[plan.holdout.y.index]

    def write(self, estimator: Any) -> None:
        table = beside(self._rows, predictions(estimator, self._X))
        try:
            write_file(table.iloc[self._rows.index.argsort()], self._path)
        except OSError as error:  # the model matters more
            _log.warning("The holdout was not written to %s: %s.", self._path, error.strerror)
        else:
            _log.info("Wrote the holdout's rows and their predictions to %s.", self._path)
