"""The suggested space, as the `space` of a config file."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from mlflow_tune.importance.suggestion import Offer, Range
from mlflow_tune.plain_text import for_json
from mlflow_tune.values import for_config


def space_as_data(branches: Sequence[Mapping[str, Offer]]) -> Any:
    """Return data that JSON can hold: one mapping, or a list of them for several sub-spaces."""
    return for_json(_spaces(branches, lambda values: values))


def space_as_config(branches: Sequence[Mapping[str, Offer]]) -> str:
    """Return the `space` key of a config, with each parameter on one line."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1_000_000
    yaml.indent(sequence=4, offset=2)
    yaml.dump({"space": _spaces(branches, _on_one_line)}, text)
    return text.getvalue().rstrip()


def _spaces(branches: Sequence[Mapping[str, Offer]], styled: Callable[[Any], Any]) -> Any:
    spaces = [{name: styled(_values(offer)) for name, offer in each.items()} for each in branches]
    return spaces[0] if len(spaces) == 1 else spaces


def _values(offer: Offer) -> Any:
    if isinstance(offer, Range):
        return {offer.kind: [offer.low, offer.high]}
    return [value if isinstance(value, float) else for_config(value) for value in offer]


def _on_one_line(values: Any) -> Any:
    node: Any = CommentedMap(values) if isinstance(values, dict) else CommentedSeq(values)
    node.fa.set_flow_style()
    return node
