"""The suggested space, as the `space` of a config file."""

import ast
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from mlflow_tune.analysis.importance.suggestion import Offer, Range
from mlflow_tune.records import Opaque, Value
from mlflow_tune.values import for_json

# JSON is YAML too, but for these.
_BEYOND_JSON = {"inf": ".inf", "-inf": "-.inf", "nan": ".nan"}


def space_as_data(branches: Sequence[Mapping[str, Offer]]) -> Any:
    """Data that JSON can hold: one mapping, or a list of them for several sub-spaces."""
    spaces = [{name: _as_data(offer) for name, offer in each.items()} for each in branches]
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
    items = (_BEYOND_JSON.get(repr(value)) or json.dumps(_value(value)) for value in offer)
    return f"[{', '.join(items)}]"


def _as_data(offer: Offer) -> Any:
    if isinstance(offer, Range):
        return {offer.kind: [offer.low, offer.high]}
    return [_value(value) for value in offer]


def _value(value: Value) -> Any:
    """An estimator as a config spells it, where its settings can be read from how it prints."""
    if isinstance(value, Opaque):
        with suppress(SyntaxError, ValueError):
            match ast.parse(value.text, mode="eval").body:
                case ast.Call(ast.Name(name), [], keywords):
                    params = {each.arg: ast.literal_eval(each.value) for each in keywords}
                    return {"class": name, **({"params": for_json(params)} if params else {})}
    return for_json(value)
