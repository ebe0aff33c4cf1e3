"""Any exception as a message that stands without its traceback."""

from mlflow_tune.credentials import redact
from mlflow_tune.errors import TuneError

# When every fit fails, scikit-learn quotes whole tracebacks. These lines of them say nothing.
_NOISE = (" ", "Traceback", "---", "Below are", "You can try", "It is very", "During", "The above")


def reason_of(error: BaseException) -> str:
    if isinstance(error, TuneError):
        return redact(str(error))
    lines = (
        line for line in str(error).strip().splitlines() if line and not line.startswith(_NOISE)
    )
    return redact(f"{type(error).__name__}: {' '.join(dict.fromkeys(lines))}")[:2000]
