"""Checks each shortcut against a plain fit of the same candidate, before its results count.

The audit runs in the worker, before a task's results leave it. So what a wrong shortcut produced
is fitted again, and never reaches the ledger.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from mlflow_tune.engine import fit_warnings, global_rng
from mlflow_tune.engine.global_rng import Bookmark
from mlflow_tune.engine.sharing.verdicts import Use, Verdicts
from mlflow_tune.records import FoldResult

_PREDICTIONS = ("predict", "predict_proba", "decision_function")
_OTHER_OUTPUTS = ("score_samples", "transform")


@dataclass(frozen=True)
class Fitted:
    """One candidate's result and model on one fold, from a shortcut or from the plain way."""

    result: FoldResult
    model: Any = None
    X_test: Any = None  # as `model` takes it


@dataclass(frozen=True)
class Claim:
    """A fit that took shortcuts, and so claims to equal the plain one."""

    uses: Sequence[Use]  # each builds on those before it
    fitted: Fitted
    fit_plainly: Callable[[], Fitted]
    draws: tuple[Bookmark, Bookmark]  # NumPy's global generator before the fit, and after it


def needs_audit(uses: Sequence[Use], result: FoldResult, verdicts: Verdicts) -> bool:
    """Return whether a fit took an unproven shortcut, or failed.

    A failure may be the shortcut's and not the candidate's.
    """
    return bool(result.error or verdicts.unproven(uses))


def audit(claims: Sequence[Claim], verdicts: Verdicts) -> Verdicts:
    """Return `verdicts` with every use among `claims` proven, or else one more kind refuted."""
    cheapest_first = sorted(claims, key=lambda claim: claim.fitted.result.fit_seconds)
    verdicts, wrong = _until_wrong(cheapest_first, verdicts)
    if wrong is None:
        return verdicts
    # A fit with fewer shortcuts tells better which of them is at fault.
    simpler = [claim for claim in cheapest_first if len(claim.uses) < len(wrong[0].uses)]
    verdicts, also_wrong = _until_wrong(simpler, verdicts)
    claim, reason = also_wrong or wrong
    suspects = verdicts.unproven(claim.uses) or claim.uses
    return verdicts | Verdicts(refuted={suspects[-1].kind: reason})


def _until_wrong(
    claims: Sequence[Claim], verdicts: Verdicts
) -> tuple[Verdicts, tuple[Claim, str] | None]:
    for claim in claims:
        if not needs_audit(claim.uses, claim.fitted.result, verdicts):
            continue
        if reason := _objection(claim):
            return verdicts, (claim, reason)
        if not claim.fitted.result.error:
            verdicts |= Verdicts(frozenset(claim.uses))
    return verdicts, None


def _objection(claim: Claim) -> str | None:
    before, after = claim.draws
    try:
        with global_rng.undisturbed(), fit_warnings.recorded(echo=False):
            before.rewind()
            plain = claim.fit_plainly()
            if after.moved():
                return "it drew other random numbers than scikit-learn's own fit"
            return _difference(claim.fitted, plain)
    except Exception as error:  # noqa: BLE001 - what cannot be checked does not count
        return f"checking it raised {type(error).__name__}"


def _difference(ours: Fitted, plain: Fitted) -> str | None:
    raised = [(each.result.error or "").partition(":")[0] for each in (ours, plain)]
    if raised[0] != raised[1]:
        return f"it raised {raised[0] or 'nothing'}, unlike scikit-learn's own fit"
    outputs_agree = raised[0] or _are_identical(_outputs(ours), _outputs(plain))
    if outputs_agree and scores_agree(ours.result, plain.result):
        return None
    return "it gave other results than scikit-learn's own fit"


def scores_agree(ours: FoldResult, plain: FoldResult) -> bool:
    """Return whether two results have the same scores, up to rounding.

    A forest with threads adds up its trees in any order as it is scored.
    """
    return all(
        a.keys() == b.keys()
        and np.allclose([*a.values()], [*b.values()], rtol=1e-12, atol=1e-14, equal_nan=True)
        for a, b in ((ours.test, plain.test), (ours.train, plain.train))
    )


def _outputs(fitted: Fitted) -> list[Any]:
    methods = [name for name in _PREDICTIONS if hasattr(fitted.model, name)]
    methods = methods or [name for name in _OTHER_OUTPUTS if hasattr(fitted.model, name)]
    with global_rng.undisturbed(), joblib.parallel_config(backend="sequential"):
        return [_output(getattr(fitted.model, name), fitted.X_test) for name in methods]


def checksum(model: Any, X: Any) -> float | None:
    """Return a weighted sum of the model's finest output for `X`, or None if it gives none."""
    names = ("predict_proba", "decision_function", "predict", *_OTHER_OUTPUTS)
    with suppress(Exception), global_rng.undisturbed(), fit_warnings.recorded(echo=False):
        output = next(getattr(model, name) for name in names if hasattr(model, name))(X)
        cells = np.ravel(output.toarray() if sparse.issparse(output) else output)
        if cells.dtype.kind not in "biuf":
            cells = np.unique(cells, return_inverse=True)[1]
        return float(np.nansum(cells * np.cos(np.arange(len(cells)) ** 2.0)))
    return None


def _output(method: Callable[[Any], Any], X: Any) -> Any:
    try:
        return method(X)
    except Exception as error:  # noqa: BLE001 - no scorer needed it, but both must fail alike
        return type(error).__name__


def _are_identical(ours: Any, plain: Any) -> bool:
    if isinstance(plain, list):
        return len(ours) == len(plain) and all(map(_are_identical, ours, plain))
    a, b = (each.toarray() if sparse.issparse(each) else np.asarray(each) for each in (ours, plain))
    return bool(a.dtype == b.dtype and np.array_equal(a, b, equal_nan=a.dtype.kind in "fc"))
