"""Tells whether a config names code outside scikit-learn. One that does not is plain data."""

from collections.abc import Iterator

from mlflow_tune.project.config.schema import Config

_KEYS_THAT_NAME_CODE = ("class", "factory", "steps", "scoring", "threshold")


def names_code(config: Config) -> bool:
    references = _references(config.model_dump(by_alias=True, warnings=False), names=False)
    return any(set(each) & set(".:") and not each.startswith("sklearn.") for each in references)


def _references(value: object, *, names: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            is_name = key in _KEYS_THAT_NAME_CODE or (names and isinstance(item, str))
            yield from _references(item, names=is_name)
    elif isinstance(value, list):
        for item in value:
            yield from _references(item, names=names)
    elif names and isinstance(value, str):
        yield value
