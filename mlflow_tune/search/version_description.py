"""A model version's description: what it is, how it was chosen, and how to use and repeat it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from mlflow_tune.plain_text import shortened
from mlflow_tune.records import Holdout, SearchRecord
from mlflow_tune.report.markdown import as_markdown, within
from mlflow_tune.report.page import Block, Code, Paragraph
from mlflow_tune.report.search_words import (
    candidate_link,
    fold_scores,
    model_of,
    search_link,
    size_of,
)
from mlflow_tune.report.wording import counted, day, holdout_scores, listed, number, readable
from mlflow_tune.tracking import names

_LIMIT = names.DESCRIPTION_LIMIT - 500  # ids replace their tokens, and promotions add lines


def describe_version(
    record: SearchRecord,
    classes: Sequence[str],
    model_name: str,
    source: Mapping[str, str],
    *,
    report: Sequence[Block] = (),
    notes: Sequence[Block] = (),
    command: str = "",
) -> str:
    """Return the description in Markdown. `source` holds MLflow's user, source and commit tags.

    It begins with plain words, as the registry's list shows its first characters unrendered.
    """
    data = record.setup.data
    size = f"{counted(data.rows, 'row')} of {counted(data.columns, 'column')}"
    size += data.name and f" from {data.name}"
    blocks = [
        _what_it_is(record, classes),
        *([_holdout(record, record.holdout, "Holdout")] if record.holdout else []),
        *report,
        *_choice(record),
        Paragraph.of(f"{size}, digest {data.digest}.", label="Searched on"),
        Paragraph.of(_code(source), label="Code"),
        Paragraph.of("with MLflow alone.", label="Load it"),
        Code(_loading(model_name)),
        *_repeating(record, command),
        *notes,
    ]
    return within(_LIMIT, as_markdown(blocks))


def _what_it_is(record: SearchRecord, classes: Sequence[str]) -> Paragraph:
    assert record.winner
    setup = record.setup
    labels = f" ({listed((shortened(each, 40) for each in classes), 10, 'or')})" if classes else ""
    text = (
        f"Predicts {setup.data.target or 'the target'}{labels} with {model_of(record)}. "
        f"It scores {fold_scores(record, record.winner)}"
    )
    if record.baseline:
        constant = number(readable(fmean(record.baseline), setup.scoring))
        by = f" in {setup.scoring.name.removeprefix('neg_')}" if record.other_scorings else ""
        text += f", where a constant prediction scores {constant}{by}"
    return Paragraph.of(f"{text}.")


def _choice(record: SearchRecord) -> Iterator[Block]:
    assert record.best
    yield Paragraph.of(
        candidate_link(record, record.best, f"#{record.best.index} "),
        f" was picked from {size_of(record)} in the search ",
        search_link(record),
        f" ({record.setup.strategy})" if record.setup.strategy != record.name else "",
        f", on {shortened(record.setup.cv, 300)}.",
        label="Chosen",
    )
    yield Paragraph.of(
        shortened(record.best_estimator or record.setup.estimator, 500), label="Steps"
    )


def later_holdout(record: SearchRecord, holdout: Holdout) -> str:
    """Return a line for the versions that were registered before this score."""
    return as_markdown([_holdout(record, holdout, f"Holdout, scored on {day(time.time())}")])


def _holdout(record: SearchRecord, holdout: Holdout, label: str) -> Paragraph:
    at = ", at the tuned threshold" if holdout.untuned else ""
    return Paragraph.of(f"{holdout_scores(record, holdout)} that no fold saw{at}.", label=label)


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
    elif len(record.candidates) < record.n_proposed:
        text = "its time budget ran out, so a repeat may reach other candidates."
        yield Paragraph.of(text, label="Repeat it")
    elif command:
        yield Paragraph.of("from the same code, with the same file.", label="Repeat it")
    elif setup.seed is not None:
        race = ", race=True" if setup.race else ""
        text = f"fit TrackedSearch(search, seed={setup.seed}{race}) on the same data."
        yield Paragraph.of(text, label="Repeat it")
    if command:
        yield Code(command)
