"""The command line: parse, call, print. Features are imported late, so `--help` is instant."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from mlflow_tune import __version__
from mlflow_tune.cli import flags
from mlflow_tune.cli.launcher import Launchable, enter_folder
from mlflow_tune.cli.output import Output, reported
from mlflow_tune.errors import InputError
from mlflow_tune.project.tables import ReadOptions


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="mlflow-tune")
@click.option(
    "--from-folder",
    type=click.Path(exists=True, file_okay=False),
    help="Work as if started in this folder. An MLproject uses it to pass on the user's folder.",
)
def main(from_folder: str | None) -> None:
    """Tune scikit-learn models, and see every candidate in MLflow.

    \b
    To start:  mlflow-tune run churn.csv --target churned
    """
    enter_folder(from_folder)


@main.command(cls=Launchable)
@click.argument("source", metavar="CONFIG.yaml|DATA")
@flags.config
@click.option(
    "--dask", metavar="ADDRESS", help="Fit on the Dask cluster whose scheduler is at this address."
)
@click.option(
    "--resume",
    metavar="RUN|last",
    help="Continue this run, or the experiment's newest, and fit only the candidates it lacks.",
)
@click.option(
    "--promote", is_flag=True, help="Make the new version the champion, unless it is worse."
)
@flags.allow_new_inputs
@flags.file_to_write(
    "--save-holdout", help="Write the holdout's rows and predictions to this CSV or Parquet file."
)
@reported
def run(
    source: str,
    dask: str | None,
    resume: str | None,
    promote: bool,
    allow_new_inputs: bool,
    save_holdout: Path | None,
    tracking_uri: str | None,
    **settings: Any,
) -> Output:
    """Search, compare, score the holdout and register the winner.

    Give a config file, a table (CSV, Parquet, xlsx, ARFF, …), or sklearn:NAME for one of
    scikit-learn's data sets. To repeat a run, give runs:/RUN/config.yaml. Options override the
    config.
    """
    config = flags.load(source, settings, tracking_uri)

    from mlflow_tune.run.many_tables import run_study
    from mlflow_tune.run.one_table import run_table
    from mlflow_tune.run.run_request import RunRequest

    command = flags.as_typed(without="resume")
    request = RunRequest(
        config, tracking_uri, resume, promote, dask, command, allow_new_inputs, save_holdout
    )
    result = run_study(request) if config.data.each else run_table(request)
    return Output(result.facts, result.pages, result.lines, result.failure)


@main.command(cls=Launchable)
@click.argument("source", metavar="DATA")
@flags.config
@reported
def init(source: str, tracking_uri: str | None, **settings: Any) -> Output:
    """Print the config that `run` would use, for you to edit.

    DATA is a table or sklearn:NAME. Comments in the config explain its keys. Nothing is fitted
    or stored.
    """
    config = flags.load(source, settings, tracking_uri)

    from mlflow_tune.run import initial_config

    text = initial_config.init(config)
    return Output({"config": text}, lines=text.splitlines())


@main.command(cls=Launchable)
@flags.runs
@flags.html
@reported
def compare(runs: list[str], html: Path | None, tracking_uri: str | None) -> Output:
    """Say which search won, and whether the difference is real.

    Each RUN is a run's id or unique id prefix, a name (its newest run), or `last`. A run that
    holds several searches stands for all of them.
    """
    from mlflow_tune.comparison import compare

    return _with_report(compare.compare(*runs, tracking_uri=tracking_uri, launcher=True), html)


@main.command(cls=Launchable)
@flags.runs
@flags.html
@reported
def analyze(runs: list[str], html: Path | None, tracking_uri: str | None) -> Output:
    """Say which parameters mattered, and what to tune next.

    Each RUN is a run's id or unique id prefix, a name (its newest run), or `last`. A run that
    holds several searches, such as a study, stands for all of them. Earlier attempts with the same
    model, data, folds and scoring are read too.
    """
    from mlflow_tune.importance import analyze

    return _with_report(analyze.analyze(*runs, tracking_uri=tracking_uri, launcher=True), html)


@main.command(cls=Launchable)
@click.argument("experiment", required=False)
@reported
def history(experiment: str | None, tracking_uri: str | None) -> Output:
    """List the attempts so far, and say which is best.

    EXPERIMENT is an experiment's name; by default that of your latest attempt. Only attempts with
    the same data, folds and scoring are ranked against each other.
    """
    from mlflow_tune.comparison.history import History

    found = History(experiment, tracking_uri)
    return Output(found.to_json(), [found])


def _with_report(result: Any, html: Path | None) -> Output:
    if html:
        html.write_text(result.to_html(), encoding="utf-8")
    return Output(result.to_json(), [result], [f"Run: {result.run_id}"])


@main.command(cls=Launchable)
@click.argument("model")
@click.option(
    "--version",
    type=click.IntRange(1),
    metavar="N",
    help="Judge this version. Default: the one with the alias `challenger`.",
)
@click.option(
    "--data",
    type=Path,
    metavar="FILE",
    help="Judge on this table, whose rows neither version was trained on.",
)
@flags.target
@click.option(
    "--min-gain",
    type=float,
    default=0.0,
    metavar="X",
    help="Promote only if the score improves by at least this much. Default: 0.",
)
@flags.allow_new_inputs
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option(
    "--force",
    metavar="REASON",
    help="Promote whatever the evidence, and record this reason. Use it to roll back.",
)
@flags.reading
@reported
def promote(model: str, **settings: Any) -> Output:
    """Make the challenger the champion, unless it is worse.

    MODEL is the name of a registered model, and `challenger` and `champion` are aliases of its
    versions. Keeping the champion is a result, not a failure: the exit code is 0.
    """
    from mlflow_tune.promotion import promote

    read_options = flags.pop_read_options(settings)
    result = promote.promote(model, read_options=read_options, **settings)
    return Output(result.to_json(), [result])


@main.command(cls=Launchable)
@click.argument("model")
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    metavar="FILE",
    help="Test the model on this table, which holds the true values.",
)
@flags.target
@flags.segment
@flags.html
@flags.reading
@reported
def evaluate(
    model: str,
    data: Path,
    target: str | None,
    segment: tuple[str, ...],
    html: Path | None,
    tracking_uri: str | None,
    **settings: Any,
) -> Output:
    """Report how good a model is, where it errs and for whom.

    MODEL is NAME (its champion, or else its challenger), NAME@ALIAS, NAME/VERSION or a model URI.
    Rows that the model was trained on are left out.
    """
    from mlflow_tune.evaluation.evaluate import evaluate_file

    options = flags.pop_read_options(settings) or ReadOptions()
    return _with_report(evaluate_file(model, data, target, options, segment, tracking_uri), html)


@main.command(cls=Launchable)
@click.argument("model")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@flags.file_to_write(
    "-o", "--output", help="Write to this CSV or Parquet file. Default: CSV on standard output."
)
@click.option(
    "--id",
    "ids",
    metavar="COLUMN",
    multiple=True,
    help="Carry this column over. Can be repeated. Default: the identifiers found in training.",
)
@flags.reading
@reported
def predict(
    model: str,
    file: Path,
    output: Path | None,
    ids: tuple[str, ...],
    tracking_uri: str | None,
    **settings: Any,
) -> Output:
    """Predict each row of a file.

    MODEL is NAME (its champion, or else its challenger), NAME@ALIAS, NAME/VERSION or a model URI.
    The output has the id columns, the prediction and each class's probability, in the file's order.
    """
    from mlflow_tune.evaluation import prediction_file
    from mlflow_tune.evaluation.predict import predict_file
    from mlflow_tune.evaluation.subject import find_subject

    if output:
        prediction_file.check_destination(output, file)
    elif click.get_current_context().params["as_json"]:
        raise InputError("With --json, the predictions need a file of their own: add -o FILE.")
    subject = find_subject(model, tracking_uri)
    table = predict_file(subject, file, ids, flags.pop_read_options(settings) or ReadOptions())
    if not output:
        return Output({}, write=partial(prediction_file.write_csv, table))
    prediction_file.write_file(table, output)
    facts = {"model_uri": subject.uri, "rows": len(table), "columns": [*table], "output": output}
    return Output(facts, lines=[f"Wrote {output}"])


@main.command(cls=Launchable)
@reported
def sync(tracking_uri: str | None) -> Output:
    """Deliver the records that an outage left in this folder.

    While the tracking store is down, records wait on disk. Run this in the folder of the command
    that was cut off. It is safe to repeat.
    """
    from mlflow_tune.tracking.delivery import sync

    result = sync.sync(tracking_uri)
    failure = (
        "Some records are still on disk. Run mlflow-tune sync again once the store takes them."
    )
    lines = str(result).splitlines()
    return Output(result.to_json(), lines=lines, failure=failure if result.remaining else None)
