"""Says why searches cannot be compared and how to fix that, and gives them distinct names."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlflow_tune.records import SearchRecord


def obstacles(records: Sequence[SearchRecord]) -> list[str]:
    """Return a message for each reason why the searches cannot be compared.

    Each kind of difference is reported once, for the first search that differs in it from
    `records[0]`.
    """
    found: dict[str, str] = {}
    for other in records[1:]:
        for kind, text in _differences(records[0], other):
            found.setdefault(kind, text)
    return list(found.values())


def _differences(a: SearchRecord, b: SearchRecord) -> Iterator[tuple[str, str]]:
    first, second = a.setup, b.setup
    both = f"{a.name} and {b.name}"
    if first.data.digest != second.data.digest:
        yield "data", f"{both} saw different data: {_data(a, b)}"
    # Other rows bring other folds and weights: that needs no second message.
    same_rows = first.data.rows == second.data.rows
    if same_rows and first.folds_digest != second.folds_digest:
        yield "folds", f"{both} were scored on different folds: {_folds(a, b)}"
    if not first.scoring.is_same(second.scoring):
        yield "scoring", f"{both} use different scoring: {_scoring(a, b)}"
    elif same_rows and first.data.score_params_digest != second.data.score_params_digest:
        yield (
            "weights",
            f"{both} use differently weighted scoring: their scorers were given different "
            "sample weights or other metadata. Pass both the same sample_weight, or none.",
        )


def _data(a: SearchRecord, b: SearchRecord) -> str:
    first, second = (
        f"{data.rows:,} rows × {data.columns:,} columns" for data in (a.setup.data, b.setup.data)
    )
    cause = f"{first} against {second}"
    if first == second:
        cause = f"both have {first}, but the values or their order differ"
    return (
        f"{cause}. Fit both on the same X and y, "
        "and choose or transform columns inside the pipeline."
    )


def _folds(a: SearchRecord, b: SearchRecord) -> str:
    first, second = a.setup, b.setup
    seeds = first.seeds.get("cv"), second.seeds.get("cv")
    if None not in seeds and seeds[0] != seeds[1]:
        return (
            f"the rows were shuffled with different seeds ({seeds[0]} and {seeds[1]}). "
            "Give both the same cv with a fixed random_state, or the same seed."
        )
    if first.cv == second.cv:
        return (
            f"both use {first.cv}, but it split the rows differently each time. "
            "Give the cv a fixed random_state, and pass both the same groups."
        )
    return f"{first.cv} against {second.cv}. Give both the same cv, with a fixed random_state."


def _scoring(a: SearchRecord, b: SearchRecord) -> str:
    first, second = a.setup.scoring.name, b.setup.scoring.name
    cause = f"{first} against {second}"
    if first == second:
        cause = (
            f"both call it {first}, but its code, the values that it reads or its arguments differ"
        )
    return f"{cause}. Give both the same scoring, and with several metrics the same refit."


def with_distinct_names(records: Sequence[SearchRecord]) -> list[SearchRecord]:
    """Number the searches that share a name, in the order given."""
    counts = Counter(record.name for record in records)
    taken, named = set(counts), []
    for record in records:
        name, copy = record.name, 0
        while counts[record.name] > 1 and name in taken:
            copy += 1
            name = f"{record.name} ({copy})"
        taken.add(name)
        named.append(replace(record, name=name))
    return named
