"""How every page names a search's model, its scores, its size and its data."""

from collections.abc import Sequence

from mlflow_tune.credentials import redact
from mlflow_tune.plain_text import shortened
from mlflow_tune.records import Candidate, SearchRecord, Setup
from mlflow_tune.report.page import Link, Paragraph
from mlflow_tune.report.wording import (
    counted,
    day,
    listed,
    number,
    readable,
    score_text,
)
from mlflow_tune.values import last_step, settings

_LONGEST = 200
_MOST_LINKS = 6


def model_of(record: SearchRecord) -> str:
    """Name the best candidate's model without its preprocessing, as in `LogisticRegression`."""
    return shortened(last_step(record.best_estimator or record.setup.estimator), _LONGEST)


def settings_of(candidate: Candidate) -> str:
    return shortened(redact(settings(candidate.params)), _LONGEST)


def search_link(record: SearchRecord, name: str = "") -> Link:
    return Link.to_run(name or record.name, record.experiment_id, record.run_id)


def candidate_link(record: SearchRecord, candidate: Candidate, prefix: str = "") -> Link:
    """Link to a candidate's run, under its settings."""
    run_id = candidate.run_id or record.run_id
    return Link.to_run(prefix + settings_of(candidate), record.experiment_id, run_id)


def fold_scores(record: SearchRecord, candidate: Candidate) -> str:
    """Give a candidate's mean by every listed metric, first the one that selects."""
    scorings = (record.setup.scoring, *record.other_scorings)
    scores = (score_text(candidate.mean(each.metric), each) for each in scorings)
    return f"{listed(scores, len(scorings))} on {folds_of(record.setup)}"


def summary_of(record: SearchRecord) -> str:
    """Sum up a finished search in a line: its model, and its scores by the selecting metric."""
    if (winner := record.winner) is None:
        return "No usable winner."
    scoring = record.setup.scoring
    text = f"{model_of(record)}, {score_text(winner.mean(record.metric), scoring)}"
    if holdout := record.holdout:
        text += f", holdout {number(readable(holdout.score.value, scoring))}"
    return f"{text}."


def folds_of(setup: Setup) -> str:
    return "one split" if len(setup.fold_sizes) == 1 else f"{len(setup.fold_sizes):,} folds"


def size_of(record: SearchRecord) -> str:
    """Count a search's candidates. Halving has a run for each round that a candidate reached."""
    tried = counted(len(record.tried), "candidate")
    if len(record.candidates) == len(record.tried):
        return tried
    return f"{tried} ({len(record.candidates):,} runs in {record.candidates[-1].round + 1} rounds)"


def data_of(setup: Setup) -> str:
    data = setup.data
    rows = counted(data.rows, "row") + (f" of {data.name}" if data.name else "")
    return f"{rows}, predicting {data.target}" if data.target else rows


def about(records: Sequence[SearchRecord], names: Sequence[str], experiments: str) -> Paragraph:
    """Say which searches a report rests on: their data, their experiment and their date."""
    parts: list[str | Link] = []
    for record, name in zip(records[:_MOST_LINKS], names, strict=False):
        parts += [search_link(record, name), ", "]
    if len(records) > _MOST_LINKS:
        parts.append(f"and {len(records) - _MOST_LINKS:,} more, ")
    data = {each.setup.data.digest: each.setup for each in records}.values()
    on = "; ".join(map(data_of, data)) if len(data) <= 2 else f"{len(data):,} data sets"
    ends = [max(it.ended for it in each.candidates) for each in records if each.candidates]
    days = " to ".join(dict.fromkeys(day(end(ends)) for end in (min, max))) if ends else ""
    place = f"in the experiment {experiments}" if experiments else ""
    return Paragraph(
        [*parts, "; ".join(filter(None, [f"on {on}", place, days])), "."],
        label="Searches" if len(records) > 1 else "Search",
    )
