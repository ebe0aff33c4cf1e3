"""Text and JSON that are safe to show or store. This module is light to import."""

import math
from typing import Any


def shortened(text: str, limit: int) -> str:
    """Cut `text` to at most `limit` characters, ending in an ellipsis if anything is lost."""
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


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
