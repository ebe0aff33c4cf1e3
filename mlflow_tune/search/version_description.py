"""A model version's description: what it is, how it was chosen, and how to use and repeat it."""

import math
from collections.abc import Iterator, Mapping, Sequence

from mlflow_tune.records import Estimate, Scoring, SearchRecord
from mlflow_tune.report.markdown import to_markdown
from mlflow_tune.report.page import Block, Code, Link, Page, Paragraph
from mlflow_tune.report.wording import metric_label, number, readable
from mlflow_tune.tracking import names
from mlflow_tune.values import settings


def describe_version(
    record: SearchRecord,
    *,
    model_name: str,
    source: Mapping[str, str],
    data_name: str = "",
    notes: Sequence[Block] = (),
    command: str = "",
) -> str:
    """Return the description in Markdown. `source` holds MLflow's user, source and commit tags."""
    data = record.setup.data
    size = f"{data.rows:,} rows of {data.columns:,} columns"
    blocks = [
        *_choice(record),
        Paragraph.of(
            f"{size}{data_name and ' from '}{data_name}, digest {data.digest}.", label="Data"
        ),
        Paragraph.of(_code(source), label="Code"),
        *notes,
        Paragraph.of("with MLflow alone.", label="Load it"),
        Code(_loading(model_name)),
        *_repeating(record, command),
    ]
    return to_markdown(Page(model_name, record.setup.estimator, blocks))


def _choice(record: SearchRecord) -> Iterator[Block]:
    scoring, best = record.setup.scoring, record.best
    if best is None:
        return
    yield Paragraph.of(settings(best.params)[:1000], label="Settings")
    yield Paragraph.of(
        Link(f"candidate #{best.index}", record.experiment_id, best.run_id or record.run_id),
        f" was the best of {len(record.candidates):,} in the search ",
        Link(record.name, record.experiment_id, record.run_id),
        f" ({record.setup.strategy}), " if record.setup.strategy != record.name else ", ",
        f"with {metric_label(scoring)} {number(readable(record.best_score, scoring))}",
        f" on {record.setup.cv[:300]}.",
        label="Chosen",
    )
    if holdout := record.holdout:
        score = _with_interval(holdout.score, scoring)
        yield Paragraph.of(f"{score} on {holdout.rows:,} rows that no fold saw.", label="Holdout")


def _with_interval(score: Estimate, scoring: Scoring) -> str:
    value = number(readable(score.value, scoring))
    if math.isnan(score.low):
        return value
    low, high = sorted(readable(end, scoring) for end in (score.low, score.high))
    return f"{value} (95% interval {number(low)} to {number(high)})"


def _code(source: Mapping[str, str]) -> str:
    commit = source.get("mlflow.source.git.commit")
    text = f"commit {commit}" if commit else "not in a git repository"
    if source.get(names.DIRTY) == "true":
        text += ", with uncommitted changes"
    user = source.get(names.USER)
    return f"{text}; run by {user}." if user else f"{text}."


def _loading(model_name: str) -> str:
    uri = f"models:/{model_name}/<version>"  # registration fills in the number
    return (
        f"model = mlflow.pyfunc.load_model({uri!r})\n"
        'model.predict(rows)  # for probabilities: params={"method": "predict_proba"}'
    )


def _repeating(record: SearchRecord, command: str) -> Iterator[Block]:
    setup = record.setup
    if not setup.repeatable:
        yield Paragraph.of(
            "the search drew unseeded random numbers, so it may differ.", label="Repeat it"
        )
    elif command:
        yield Paragraph.of("from the same code, with the same file.", label="Repeat it")
    elif setup.seed is not None:
        text = f"fit TrackedSearch(search, seed={setup.seed}) on the same data."
        yield Paragraph.of(text, label="Repeat it")
    if command:
        yield Code(command)
