"""Writes a `Config` as YAML that reads back equal, with a comment on each key."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from mlflow_tune.project.config.named_code import names_code
from mlflow_tune.project.config.schema import Config, HoldoutKeys, ModelKeys, Section

_COMMENT_COLUMN = 34


def config_text(config: Config) -> str:
    yaml = YAML()
    yaml.width = 1_000_000
    yaml.representer.ignore_aliases = lambda *_: True
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    text = io.StringIO()
    yaml.dump(_section(config), text)
    return text.getvalue()


def _section(section: Section) -> Any:
    if (short := _shorthand(section)) is not None:
        return short
    entries = CommentedMap()
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if _goes_without_saying(section, name):
            continue
        key = field.alias or name
        is_lone = (
            name in ("model", "scoring", "space") and isinstance(value, list) and len(value) == 1
        )
        entries[key] = _node(value[0] if is_lone else value, inline=name == "params")
        if field.description and not isinstance(section, ModelKeys):
            entries.yaml_add_eol_comment(field.description, key, _COMMENT_COLUMN)
    return entries


def _goes_without_saying(section: Section, name: str) -> bool:
    value = getattr(section, name)
    if name == "folds":
        return bool(getattr(section, "validation", None))
    if name == "model" and isinstance(section, Config):
        return all(search.model for search in section.searches.values())
    if name == "budget" and isinstance(section, Config):
        return all(
            each.space and each.strategy and (each.n_iter or "grid" in each.strategy)
            for each in section.searches.values()
        )
    if name == "code" and isinstance(section, Config):
        return not names_code(section)
    return value is None or value == type(section).model_fields[name].default


def _shorthand(section: Section) -> Any:
    if isinstance(section, HoldoutKeys) and not section.key:
        return section.size
    if isinstance(section, ModelKeys) and not section.params and section.preprocess is None:
        name = section.preset or section.factory or section.class_
        return name if name and ModelKeys.model_validate(name) == section else None
    return None


def _node(value: Any, *, inline: bool) -> Any:
    if isinstance(value, Section):
        return _section(value)
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap(
            (key, _node(item, inline=not isinstance(item, Section))) for key, item in value.items()
        )
    elif isinstance(value, list):
        node = CommentedSeq(_node(item, inline=inline) for item in value)
        inline = inline or not any(isinstance(item, dict | Section) for item in value)
    else:
        return value
    if inline:
        node.fa.set_flow_style()
    return node
