"""Descriptions that are written from what is stored: of an experiment, a model or a killed run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from mlflow_tune.plain_text import shortened
from mlflow_tune.report import routes
from mlflow_tune.report.markdown import as_markdown
from mlflow_tune.report.page import Block, Link, Paragraph, TableBlock
from mlflow_tune.report.wording import day, moment
from mlflow_tune.tracking import names, views
from mlflow_tune.tracking.descriptions import RESUME, RUNNING, Description, rewritten
from mlflow_tune.tracking.history.attempts import attempts_among, recent_runs
from mlflow_tune.tracking.history.ranking import history_of
from mlflow_tune.tracking.history.words import history_table, verdict
from mlflow_tune.tracking.queries import like

_MOST_ROWS = 10
_MOST_READ = 60  # runs, so that no search ends more slowly as its experiment grows
_NOT_PROMOTED = "Not promoted"
_STATES = {"RUNNING": "Running, or ended by force. ", "KILLED": "Stopped. ", "FAILED": "Failed. "}
_FOR_TRAINING = {names.EXPERIMENT_KIND: "custom_model_development"}  # or the UI asks for traces


def describe_experiment(client: Any, experiment_id: str) -> None:
    """Show an experiment's recent attempts, and its other recent runs, in its description."""
    runs = recent_runs(client, experiment_id, _MOST_READ)
    tags = client.get_experiment(experiment_id).tags
    ours = as_markdown(_recent_runs(client, experiment_id, runs))
    text = rewritten(tags.get(names.DESCRIPTION), ours, names.DESCRIPTION_LIMIT)
    wanted = _FOR_TRAINING | views.WITHOUT_CANDIDATES.tag | tags | {names.DESCRIPTION: text}
    for key in wanted:
        if wanted[key] != tags.get(key):
            client.set_experiment_tag(experiment_id, key, wanted[key])
    views.drop_old(client, experiment_id, tags)


def _recent_runs(client: Any, experiment_id: str, runs: Sequence[Any]) -> Iterator[Block]:
    rows = {
        run.info.run_id: (
            Link.to_run(shortened(run.info.run_name, 60), experiment_id, run.info.run_id),
            moment(run.info.start_time / 1000),
            _STATES.get(run.info.status, "") + run.data.tags[names.SUMMARY],
        )
        for run in runs
        if names.SUMMARY in run.data.tags
    }
    everything = Link("All runs, without candidates", views.WITHOUT_CANDIDATES.route(experiment_id))
    for link, _, result in islice(rows.values(), 1):  # the UI shows one line until it is unfolded
        yield Paragraph.of(everything, " · ", replace(link, text="Latest"), f": {result}")
    if entries := history_of(client, attempts_among(client, runs)):
        headline, backing = verdict(entries)
        among = f" among the {len(entries)} newest attempts" * (len(runs) == _MOST_READ)
        yield from (Paragraph.of(f"{headline}{among}."), *backing[:1])
        yield from history_table(entries[-_MOST_ROWS:])
    for entry in entries:
        rows.pop(entry.attempt.run.info.run_id, None)
    if rows:
        yield TableBlock(["Other runs", "Started", "Result"], [*rows.values()][: _MOST_ROWS // 2])


def describe_killed(client: Any, run_id: str) -> None:
    """Replace the last live page of a killed run, but for its command that resumes."""
    run = client.get_run(run_id)
    description = Description.parse(run.data.tags.get(names.DESCRIPTION))
    was_live = not description.ours or description.ours.startswith(f"### {RUNNING}")
    if run.info.status == "KILLED" and was_live:
        lines = ["### Stopped: its process was killed. The finished candidates are stored"]
        lines += [each for each in description.ours.split("\n") if each.startswith(f"**{RESUME}")]
        text = description.with_ours("\n\n".join(lines), names.RUN_DESCRIPTION_LIMIT)
        client.set_tag(run_id, names.DESCRIPTION, text, synchronous=True)


def describe_model(client: Any, name: str) -> None:
    """Say in a model's description which version is live, and what became of the rest."""
    model = client.get_registered_model(name)
    number = model.aliases.get(names.CHAMPION)
    champion = client.get_model_version(name, str(number)) if number else None
    versions = _newest_versions(client, name)
    rows = [_version_row(each, champion) for each in versions]
    blocks: list[Block] = [
        _what_is_live(champion),
        TableBlock(["Version", "Registered", "Outcome"], rows),
    ]
    if sum(names.HOLDOUT_SCORE in each.tags for each in versions) > 1:
        warning = (
            "The scores in the versions' tags may come from different rows: do not compare them."
        )
        blocks.append(Paragraph.of(warning))
    text = rewritten(model.description, as_markdown(blocks), names.DESCRIPTION_LIMIT)
    client.update_registered_model(name, text)


def _newest_versions(client: Any, name: str) -> list[Any]:
    alike = client.search_model_versions(f"name LIKE '{like(name)}'", 100, ["version_number DESC"])
    return [each for each in alike if each.name == name][:_MOST_ROWS]


def _what_is_live(champion: Any) -> Paragraph:
    if champion is None:
        text = (
            "no version has the alias champion. To judge the challenger, use mlflow-tune promote."
        )
        return Paragraph.of(text, label="Nothing is live")
    why = champion.tags.get(names.JUDGED, "")
    if why.startswith(_NOT_PROMOTED) or names.PROMOTED_BY not in champion.tags:
        why = "It was given that alias by hand."
    return Paragraph.of(_link(champion), f" has the alias champion. {why}", label="Live")


def _version_row(version: Any, champion: Any) -> list[object]:
    is_live = champion and str(champion.version) == str(version.version)
    state = "Live. " if is_live else "Replaced. " * (names.PROMOTED_BY in version.tags)
    if judged := version.tags.get(names.JUDGED):
        state += "Latest attempt: " if state and judged.startswith(_NOT_PROMOTED) else ""
        state += shortened(judged, 300)
    elif not state:
        state = "Not promoted." if names.PROMOTION_RUN_ID in version.tags else "Not judged."
    return [_link(version), day(version.creation_timestamp / 1000), state]


def _link(version: Any) -> Link:
    return Link(f"Version {version.version}", routes.model(version.name, version.version))
