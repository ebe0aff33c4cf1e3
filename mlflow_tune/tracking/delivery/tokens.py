"""Stand-ins for the ids that the store has yet to give, so that nothing waits for it."""

import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mlflow_tune.records import SearchRecord

_TOKEN = re.compile(r"pending-[0-9a-f]{32}")


def new_token() -> str:
    return f"pending-{uuid.uuid4().hex}"


def is_token(text: str | None) -> bool:
    return bool(text and _TOKEN.fullmatch(text))


def has_token(text: str) -> bool:
    return bool(_TOKEN.search(text))


def key_of(token: str) -> str:
    """Return the `tune.key` tag of the run that a token stands for."""
    return token.removeprefix("pending-")


def with_ids(value: Any, ids: Mapping[str, str]) -> Any:
    """Return text, or a dict of it, with each token that has an id replaced by that id."""
    if isinstance(value, str):
        return _TOKEN.sub(lambda token: ids.get(token[0], token[0]), value)
    if isinstance(value, dict):
        return {with_ids(key, ids): with_ids(item, ids) for key, item in value.items()}
    return value


def record_with_ids(record: SearchRecord, ids: Mapping[str, str]) -> SearchRecord:
    if record.run_id not in ids and not any(each.run_id in ids for each in record.candidates):
        return record
    children = (replace(each, run_id=with_ids(each.run_id, ids)) for each in record.candidates)
    return replace(record, run_id=with_ids(record.run_id, ids), candidates=tuple(children))
