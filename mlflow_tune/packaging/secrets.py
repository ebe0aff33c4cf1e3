"""Decides which values must not travel with a model, and which of them it cannot do without."""

import os
import pickle
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from mlflow_tune.credentials import PASSWORD, could_be_secret, environment_secrets
from mlflow_tune.packaging import loader
from mlflow_tune.packaging.pickling import Pickled
from mlflow_tune.packaging.scrubbing import LOST, Hidden, scrubbed

_SHORTEST_SETTING = 8  # shorter values equal some constant by chance
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=.-][\w+=./-]{19,}")


def what_to_hide(contents: Pickled, X: Any) -> Hidden:
    """Choose what to scrub: secrets, and other environment values that only fitting uses.

    A value is needed if code other than a `fit` mentions it, or if the model's answers about `X`
    change without it.
    """
    secrets = Hidden(_secrets(contents))
    settings = {value: name for name, value in os.environ.items() if _is_setting(value, contents)}
    hidden = replace(secrets, as_whole_text=settings)
    if not (found := scrubbed(contents.pickle, hidden)[1]):
        return hidden
    if LOST in found:
        hidden = replace(hidden, learnt=_cells_with_passwords(X))
    expected = _answers(contents.pickle, X)

    def answers_alike(hidden: Hidden, *, as_if_unset: bool) -> bool:
        return (
            _answers(scrubbed(contents.pickle, hidden, as_if_unset=as_if_unset)[0], X) == expected
        )

    needed = {name for value, name in hidden.anywhere.items() if _is_in(value, contents.in_use)}
    for attempt in (hidden, replace(hidden, as_whole_text={})):
        if answers_alike(attempt, as_if_unset=True):
            return replace(attempt, required=needed - {LOST})
    if not answers_alike(attempt, as_if_unset=False) and LOST in found:
        raise pickle.PicklingError(
            "predicting needs a password or a secret in a changed form: read it from an "
            "environment variable where it is used"
        )
    return replace(attempt, required=scrubbed(contents.pickle, attempt)[1] - {LOST})


def _secrets(contents: Pickled) -> dict[str, str]:
    """Map each secret value to its environment variable, or to LOST if it has none.

    Secrets are the variables that are named like one or look like a token, and all known passwords.
    """
    tokens = {name: value for name, value in os.environ.items() if _TOKEN.fullmatch(value)}
    uris = {name: value.strip() for name, value in os.environ.items() if PASSWORD.search(value)}
    variables = {value: name for name, value in (tokens | uris | environment_secrets()).items()}
    in_uris = (match[2] for uri in uris.values() for match in PASSWORD.finditer(uri))
    quoted = (quote(value, safe=safe) for value in variables for safe in ("", "/"))
    lost = filter(could_be_secret, [*in_uris, *quoted, *contents.passwords])
    return dict.fromkeys(lost, LOST) | variables


def _is_setting(value: str, contents: Pickled) -> bool:
    is_fitting_only = value in contents.constants and value not in contents.in_use
    return is_fitting_only and len(value) >= _SHORTEST_SETTING


def _is_in(secret: str, texts: set[str]) -> bool:
    return any(secret in text for text in texts)


def _cells_with_passwords(X: Any) -> frozenset[str]:
    """Return the cells of `X` that hold a password, which a model may have learnt as categories."""
    with suppress(TypeError, ValueError):
        cells = pd.DataFrame(X).select_dtypes(exclude="number").to_numpy(object).flat
        return frozenset(cell for cell in cells if isinstance(cell, str) and PASSWORD.search(cell))
    return frozenset()


def _answers(content: bytes, X: Any) -> list[Any]:
    """Return what the pickled model says about the rows, in a form that compares with `==`."""
    answers: list[Any] = []
    try:
        model = pickle.loads(content)
        for method in loader.methods_of(model):
            answer = getattr(model, method)(X)
            array = np.asarray(answer.data if hasattr(answer, "toarray") else answer)
            # Rounded, since threads add up in any order.
            answers.append(
                np.float32(array).tobytes() if array.dtype.kind == "f" else array.tolist()
            )
    except Exception as error:  # noqa: BLE001 - an answer like any other
        answers.append(type(error).__name__)
    return answers
