"""The suggested space, as the `space` of a config file."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from mlflow_tune.analysis.importance.suggestion import Offer, Range
from mlflow_tune.records import Opaque, Value


def space_as_data(branches: Sequence[Mapping[str, Offer]]) -> Any:
    """Data that JSON can hold: one mapping, or a list of them for several sub-spaces."""
    spaces = [{name: _offer(offer) for name, offer in branch.items()} for branch in branches]
    return spaces[0] if len(spaces) == 1 else spaces


def space_as_config(branches: Sequence[Mapping[str, Offer]]) -> str:
    lines = ["space:"]
    for branch in branches:
        for position, (name, offer) in enumerate(branch.items()):
            indent = "  " if len(branches) == 1 else "    " if position else "  - "
            key = name if name.isidentifier() else json.dumps(name)
            lines.append(f"{indent}{key}: {_as_yaml(offer)}")
    return "\n".join(lines)


def _as_yaml(offer: Offer) -> str:
    if isinstance(offer, Range):
        return f"{{{offer.kind}: [{offer.low}, {offer.high}]}}"
    # JSON is YAML too, but has no word for infinity.
    items = (
        f"{value}".replace("inf", ".inf").replace("nan", ".nan")
        if _beyond_json(value)
        else json.dumps(_value(value), ensure_ascii=False)
        for value in offer
    )
    return f"[{', '.join(items)}]"


def _offer(offer: Offer) -> Any:
    return {offer.kind: [offer.low, offer.high]} if isinstance(offer, Range) else _value(offer)


def _value(value: Value) -> Any:
    if isinstance(value, list | tuple):
        return [_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _value(item) for key, item in value.items()}
    return str(value) if isinstance(value, Opaque) or _beyond_json(value) else value


def _beyond_json(value: Value) -> bool:
    return isinstance(value, float) and not math.isfinite(value)
