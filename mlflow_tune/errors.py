"""The errors that users see, and the helpers that make them useful."""

import difflib
from collections.abc import Iterable

from mlflow_tune.credentials import redact


class TuneError(Exception):
    """A failure with a message that is complete without its traceback."""


class InputError(TuneError, ValueError):
    """Bad input. The message names the cause and the fix; the CLI exits 2."""


class StoreError(TuneError, RuntimeError):
    """The tracking store cannot be reached, or refused a record; the CLI exits 1."""


class TuneWarning(UserWarning):
    """Something about a search that its results alone would not show."""


def nearest(word: object, choices: Iterable[object]) -> str | None:
    """The valid choice that `word` most likely stands for."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    matches = difflib.get_close_matches(str(word).casefold(), by_folded, n=1, cutoff=0.5)
    return by_folded[matches[0]] if matches else None


def unknown(kind: str, word: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is none of `choices`, with the nearest one as its fix."""
    names = [str(choice) for choice in choices]
    if match := nearest(word, names):
        return InputError(f"Unknown {kind} {word!r}: did you mean {match}?")
    listed = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    return InputError(f"Unknown {kind} {word!r}. Choose from: {listed}.")


# When every fit fails, scikit-learn quotes whole tracebacks. These lines of them say nothing.
_NOISE = (" ", "Traceback", "---", "Below are", "You can try", "It is very", "During", "The above")


def reason_of(error: BaseException) -> str:
    if isinstance(error, TuneError):
        return redact(str(error))
    lines = (
        line for line in str(error).strip().splitlines() if line and not line.startswith(_NOISE)
    )
    return redact(f"{type(error).__name__}: {' '.join(dict.fromkeys(lines))}")[:2000]
