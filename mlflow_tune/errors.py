"""The errors that users see, and the helpers that make them useful."""

import difflib
from collections.abc import Iterable

from mlflow_tune.credentials import redact
from mlflow_tune.plain_text import shortened


class TuneError(Exception):
    """Signals a failure whose message is complete without its traceback.

    It is the base of `InputError` and `StoreError`, so catching it catches both. It is also raised
    itself, as for a model that cannot be saved or loaded. The command line prints the message and
    exits with code 1. Errors from scikit-learn's own `fit` pass through unchanged.

    Examples
    --------
    >>> from mlflow_tune import TuneError, int_loguniform
    >>> try:
    ...     int_loguniform(0, 10)
    ... except TuneError as error:
    ...     print(type(error).__name__)
    InputError
    """


class InputError(TuneError, ValueError):
    """Signals bad input, with a message that names the cause and the fix.

    It is a `TuneError` and a `ValueError`. The command line prints the message and exits with
    code 2.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import InputError, TrackedSearch
    >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_dept": [1, 3]})
    >>> try:
    ...     TrackedSearch(search, seed=0).fit(*load_iris(return_X_y=True))
    ... except InputError as error:
    ...     print(error)
    Unknown parameter 'max_dept': did you mean max_depth?
    """


class StoreError(TuneError, RuntimeError):
    """Signals that the tracking store cannot be reached, or has refused a record.

    It is a `TuneError` and a `RuntimeError`. The command line prints the message and exits with
    code 1. A store that goes down during a search does not stop it: the records wait on disk for
    `mlflow-tune sync`.

    Examples
    --------
    >>> from mlflow_tune import StoreError, promote
    >>> try:
    ...     promote("iris", tracking_uri="misspelt:///mlflow.db")
    ... except StoreError:
    ...     print("Check the tracking URI.")
    Check the tracking URI.
    """


class TuneWarning(UserWarning):
    """Warns of something about a search that its results alone would not show.

    It is a `UserWarning`. `TrackedSearch.fit` gives it when scikit-learn's best candidate has a
    failed fold or a score that is not finite. Such a candidate is never registered.

    Examples
    --------
    Here `error_score` gives a candidate that cannot be fitted the best score. A filter turns the
    warning into an error.

    >>> import warnings
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from mlflow_tune import TrackedSearch, TuneWarning
    >>> space = {"max_depth": [-1, 3]}
    >>> search = GridSearchCV(DecisionTreeClassifier(), space, error_score=1, refit=False)
    >>> with warnings.catch_warnings(action="error", category=TuneWarning):
    ...     try:
    ...         TrackedSearch(search, seed=0).fit(*load_iris(return_X_y=True))
    ...     except TuneWarning as warning:
    ...         print(warning)  # doctest: +ELLIPSIS
    grid cannot win: its best candidate, #0, failed on a fold ... It will not be registered.
    """


def nearest(word: object, choices: Iterable[object]) -> str | None:
    """Return the valid choice that `word` most likely stands for, or None."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    matches = difflib.get_close_matches(str(word).casefold(), by_folded, n=1, cutoff=0.5)
    return by_folded[matches[0]] if matches else None


def unknown(kind: str, word: object, choices: Iterable[object]) -> InputError:
    """Build the error for a name that is none of `choices`, suggesting the nearest one."""
    names = [str(choice) for choice in choices]
    if match := nearest(word, names):
        return InputError(f"Unknown {kind} {word!r}: did you mean {match}?")
    listed = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    return InputError(f"Unknown {kind} {word!r}. Choose from: {listed}.")


# When every fit fails, scikit-learn quotes whole tracebacks. These lines of them say nothing.
_NOISE = (" ", "Traceback", "---", "Below are", "You can try", "It is very", "During", "The above")


def reason_of(error: BaseException) -> str:
    """Return an error's message for users, without credentials or quoted tracebacks."""
    if isinstance(error, TuneError):
        return redact(str(error))
    lines = (
        line for line in str(error).strip().splitlines() if line and not line.startswith(_NOISE)
    )
    return shortened(redact(f"{type(error).__name__}: {' '.join(dict.fromkeys(lines))}"), 2000)
