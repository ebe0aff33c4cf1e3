"""Converts between the dictionaries of scikit-learn's `fit_and_score` and `FoldResult`."""

import math
import re
import traceback
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from mlflow_tune.credentials import redact
from mlflow_tune.engine.compat.sklearn_private import is_multimetric, scorers_by_key
from mlflow_tune.records import FoldResult

Result: TypeAlias = dict[str, Any]

NOT_RUN = float("nan")  # told from any other NaN by its identity

# scikit-learn reports a scorer's exception only as this warning, with the traceback as text.
_SCORING_FAILED = re.compile(r"UserWarning: Scoring failed\..*?Details: \n(.*)", re.DOTALL)
_LAST_EXCEPTION = re.compile(
    r'.*^  File "[^\n]*\n(?:[ \t][^\n]*\n)*(?:\w+\.|<locals>\.)*(.*)', re.S | re.M
)


def to_fold_result(result: Result, warned: Sequence[str]) -> FoldResult:
    failures = [match[1] for text in warned if (match := _SCORING_FAILED.match(text))]
    trace = result["fit_error"] or next(iter(failures), "")
    return FoldResult(
        test=_by_metric(result["test_scores"]),
        train=_by_metric(result.get("train_scores", {})),
        fit_seconds=result["fit_time"],
        score_seconds=result["score_time"],
        error=redact(_exception_in(trace)) if trace else None,
        fit_failed=result["fit_error"] is not None,
        warnings=tuple(
            dict.fromkeys(redact(text) for text in warned if not _SCORING_FAILED.match(text))
        ),
        traceback=trace,
    )


def raised_fold_result(error: Exception, scorer: Any, seconds: float) -> FoldResult:
    """Return the fold result for an error that ends the search, as with `error_score="raise"`."""
    return FoldResult(
        test=dict.fromkeys(scorers_by_key(scorer), math.nan),
        train={},
        fit_seconds=seconds,
        score_seconds=0.0,
        error=redact(f"{type(error).__name__}: {error}"),
        fit_failed=True,
        traceback="".join(traceback.format_exception(error)),
    )


def _by_metric(scores: Any) -> dict[str, float]:
    named = scores if isinstance(scores, dict) else {"score": scores}
    return {metric: float(score) for metric, score in named.items()}


def _exception_in(trace: str) -> str:
    match = _LAST_EXCEPTION.match(trace)
    return (match[1] if match else trace).strip()


def to_results(
    rows: Sequence[Sequence[FoldResult]],
    test_sizes: Sequence[int],
    arguments: Mapping[str, Any],
    scorer_gave_dict: bool,
) -> list[Result]:
    """Return what `fit_and_score` would have for each row and fold, with NaN for those not run."""
    scored = (fold for row in rows for fold in row if set(fold.test) != {"score"})
    metrics = next((list(fold.test) for fold in scored), ["score"])
    named = scorer_gave_dict or metrics != ["score"] or is_multimetric(arguments["scorer"])

    def shaped(scores: Mapping[str, float]) -> Any:
        # A callable scorer that failed has named no metrics: its one error score stands for all.
        filler = scores.get("score", math.nan)
        return {metric: scores.get(metric, filler) for metric in metrics} if named else filler

    def result(fold: FoldResult, test_size: int) -> Result:
        train = {"train_scores": shaped(fold.train)} if arguments["return_train_score"] else {}
        return train | {
            "fit_error": (fold.traceback or fold.error) if fold.fit_failed else None,
            "test_scores": shaped(fold.test),
            "n_test_samples": test_size,
            "fit_time": fold.fit_seconds,
            "score_time": fold.score_seconds,
        }

    not_run = FoldResult({}, {}, NOT_RUN, NOT_RUN)
    return [
        result(row[position] if position < len(row) else not_run, test_size)
        for row in rows
        for position, test_size in enumerate(test_sizes)
    ]
