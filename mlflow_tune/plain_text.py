"""Text and JSON that are safe to show or store. This module is light to import."""

import math
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any


def shortened(text: str, limit: int) -> str:
    """Cut `text` to at most `limit` characters, ending in an ellipsis if anything is lost.

    The cut falls between two words, as part of a number or a name reads as another. Only text that
    begins with a word too long for the limit is cut inside it.
    """
    if len(text) <= limit:
        return text
    whole_words = re.match(r"(?s).*\S(?=\s)|.+(?=[(,])", text[:limit])
    return f"{whole_words[0] if whole_words else text[: limit - 1]}…"


def program(name: str) -> str:
    """Return what a shell needs to start this environment's `mlflow` or `mlflow-tune`."""
    found = shutil.which(name)
    if found and Path(found).parent == Path(sys.executable).parent:
        return name
    return shlex.join([sys.executable, "-m", name.replace("-", "_")])


def for_json(value: Any) -> Any:
    """Return `value` as strict JSON holds it: None for what is not finite, text for an object."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
