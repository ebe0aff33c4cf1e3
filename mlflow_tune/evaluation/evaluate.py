"""`evaluate`: the report on a model, from labelled rows that it has not seen."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlflow_tune.digests import digest
from mlflow_tune.errors import StoreError
from mlflow_tune.evaluation import given_rows
from mlflow_tune.evaluation.examined import Examined, check_task, examine
from mlflow_tune.evaluation.labelled_rows import LabelledRows
from mlflow_tune.evaluation.model_page import model_page
from mlflow_tune.evaluation.new_rows import config_of
from mlflow_tune.evaluation.subject import Subject, find_subject
from mlflow_tune.plain_text import for_json, shortened
from mlflow_tune.project.tables import ReadOptions
from mlflow_tune.report.markdown import as_markdown
from mlflow_tune.report.page import Link, Paragraph
from mlflow_tune.report.result import ShownResult
from mlflow_tune.tracking import names
from mlflow_tune.tracking.delivery.messages import LogModelMetrics, NoteEvaluation
from mlflow_tune.tracking.experiments import if_active
from mlflow_tune.tracking.open_run import OpenRun, batch, now_ms
from mlflow_tune.tracking.publish import publish
from mlflow_tune.tracking.scope import open_run

_log = logging.getLogger("mlflow_tune")


class Evaluation(ShownResult):
    """Holds the result of `evaluate`: how good a model is, where it errs, for whom, and why.

    It prints as a short report and renders in a notebook. `to_html()` returns the whole report.
    Errors, such as `log_loss`, are positive numbers throughout.

    Attributes
    ----------
    metrics : dict of str to float
        The scores of the model's search and the usual ones for its task, by name.
    segments : pandas.DataFrame
        The weak segments and those that were asked for, weakest first. It has `column`, `value`,
        `rows`, the `score` by the first of `metrics`, the `error` there and elsewhere, for two
        classes the `recall` too, and `weak_in`, which is "error", "recall" or empty.
    importance : pandas.DataFrame
        By input column, strongest first: the permutation `importance` and its `std`.
    findings : list of str
        The report's first lines.
    run_id : str or None
        The run that stores the report, or None if it could not be stored.
    pictures : dict of str to Picture
        The report's pictures by name, each with its `title`, `png` and `frame`.
    frames : dict of str to pandas.DataFrame
        The numbers behind each picture.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV, train_test_split
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch, evaluate
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3]})
    >>> evaluation = evaluate(TrackedSearch(search, seed=0).fit(X, y), X_test, y_test)
    >>> list(evaluation.metrics)
    ['accuracy', 'balanced_accuracy', 'f1_macro', 'roc_auc_ovr', 'log_loss']
    """

    def __init__(self, subject: Subject, examined: Examined) -> None:
        page, self.first_lines = model_page(examined, subject.name)
        super().__init__(page, subject.store.url_of)
        self.metrics = {each.name: each.model.value for each in examined.scores.rows}
        self.segments = examined.segments
        self.importance = examined.reliance.table
        self.findings = [each.text for each in self.first_lines]
        self.run_id: str | None = None
        self._subject, self._examined = subject, examined

    def to_json(self) -> dict[str, Any]:
        """Return the report's figures as data that JSON can hold.

        Returns
        -------
        dict
            It has `run_id`, `model_uri`, `rows`, `metrics`, their `intervals`, the scores of the
            `constant` and `last_known` predictions, `threshold`, `segments`, `importance`,
            `shifts`, `findings` and `notes`. A number that is not finite is None.
        """
        examined, scores = self._examined, self._examined.scores.rows
        facts: dict[str, Any] = for_json(
            {
                "run_id": self.run_id,
                "model_uri": self._subject.uri,
                "rows": len(examined.rows),
                "metrics": self.metrics,
                "intervals": {each.name: (each.model.low, each.model.high) for each in scores},
                "constant": {each.name: each.constant for each in scores},
                "last_known": {each.name: each.last_known for each in scores},
                "threshold": examined.threshold,
                "segments": self.segments.to_dict("records"),
                "importance": self.importance.reset_index().to_dict("records"),
                "shifts": examined.shifts and [*map(asdict, examined.shifts)],
                "findings": self.findings,
                "notes": list(examined.rows.notes),
            }
        )
        return facts


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    segments: Any = None,
    sample_weight: Any = None,
    tracking_uri: str | None = None,
) -> Evaluation:
    """Report on a classifier or a regressor, and store that report as a run.

    Rows that the model has seen are left out. A stored model is loaded, which runs the code in it.
    If the report cannot be stored, it is still returned, and a warning is logged.

    Parameters
    ----------
    model : fitted search or str
        A search, as `register` takes it, or a model: `NAME` for its champion or else its
        challenger, `NAME@ALIAS`, `NAME/VERSION` or a model URI.
    X : array-like of shape (n_samples, n_features)
        Rows that were kept out of `fit`. A DataFrame may have further columns, for segments.
    y : array-like of shape (n_samples,)
        Their true values.
    segments : column or list of columns, default=None
        Columns for each value or range of which the report gives a score, weak or not.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row.
    tracking_uri : str, default=None
        The store that holds the model; by default that of a fitted search, or else the one that
        MLflow would use.

    Returns
    -------
    Evaluation
        The scores, the weak segments, the importance of each column, and the report.

    Raises
    ------
    InputError
        If there is no such model, the rows do not fit it, or it has seen nearly all of them.
    StoreError
        If the model has to be looked up and the store cannot be reached.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV, train_test_split
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch, evaluate
    >>> X, X_test, y, y_test = train_test_split(*load_iris(return_X_y=True), random_state=0)
    >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3]})
    >>> tracked = TrackedSearch(search, register_as="iris", seed=0).fit(X, y)
    >>> round(evaluate("iris", X_test, y_test).metrics["accuracy"], 2)
    0.97
    """
    subject = find_subject(model, tracking_uri)
    check_task(subject.model.estimator)
    named = (
        [] if segments is None else [segments] if isinstance(segments, str | int) else [*segments]
    )
    return _evaluated(subject, given_rows.labelled(subject, X, y, sample_weight, named))


def evaluate_file(
    model: str,
    path: Path,
    target: str | None,
    options: ReadOptions,
    segments: Sequence[str],
    tracking_uri: str | None,
) -> Evaluation:
    """Report on a model from the rows of a file, on the launcher's run if there is one."""
    subject = find_subject(model, tracking_uri)
    check_task(subject.model.estimator)
    rows = given_rows.from_file(subject, path, target, options, segments)
    return _evaluated(subject, rows, path.name, launcher=True)


def _evaluated(
    subject: Subject, rows: LabelledRows, data_name: str = "dataset", *, launcher: bool = False
) -> Evaluation:
    positive = config_of(subject.training).data.positive if subject.training else None
    evaluation = Evaluation(subject, examine(subject, rows, positive=positive))
    try:
        with open_run(
            names.dated(f"evaluate {subject.name}"),
            role="evaluation",
            tracking_uri=subject.store,
            experiment_id=if_active(subject.store, subject.record),
            tags={names.MODEL_URI: subject.uri},
            launcher=launcher,
        ) as run:
            log_metrics(run, evaluation, subject.model_id, (data_name, digest(rows.X, rows.y)))
            publish(run, evaluation.page, f"{evaluation.page.headline}.", names.MODEL_REPORT)
            _tell_the_versions(run, subject, evaluation)
        evaluation.run_id = run.id
    except StoreError as error:
        _log.warning("The report is not stored: evaluate again later. %s", error)
    return evaluation


def log_metrics(
    run: OpenRun, evaluation: Evaluation, model_id: str | None, data: tuple[str, str]
) -> None:
    """Log the scores, linked to the model and to the name and digest of the data."""
    points = batch(None, None, evaluation.metrics, now_ms())["metrics"]
    name, data_digest = names.storable(data[0], 250), data[1]
    run.send(LogModelMetrics(metrics=points, model_id=model_id, data=name, digest=data_digest))


def report_link(text: str, run: OpenRun) -> Link:
    return Link.to_run(text, run.experiment_id, f"{run.id}/artifacts/{names.MODEL_REPORT}")


def _tell_the_versions(run: OpenRun, subject: Subject, evaluation: Evaluation) -> None:
    if subject.record and subject.model_id:
        warnings = " ".join(each.text for each in evaluation.first_lines if each.warning)
        link = report_link(evaluation.page.headline, run)
        line = Paragraph.of(
            link, f". {shortened(warnings, 600)}".rstrip(), label="Latest evaluation"
        )
        note = NoteEvaluation(model_id=subject.model_id, line=as_markdown([line]))
        run.other(subject.record.run_id).send(note)
