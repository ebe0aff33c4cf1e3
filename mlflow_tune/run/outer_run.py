"""The run that holds all the searches of one command: new, the launcher's, or a resumed one."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mlflow_tune.credentials import redact
from mlflow_tune.errors import InputError
from mlflow_tune.project.config.schema import Config
from mlflow_tune.report.markdown import as_markdown
from mlflow_tune.report.page import Link, Paragraph
from mlflow_tune.report.wording import listed
from mlflow_tune.run.dask_cluster import cluster_for
from mlflow_tune.run.progress_pages import RunProgress
from mlflow_tune.run.resumed_run import ResumedRun
from mlflow_tune.run.run_request import RunRequest
from mlflow_tune.run.stored_files import store_files
from mlflow_tune.tracking import names
from mlflow_tune.tracking.descriptions import Description
from mlflow_tune.tracking.mlflow_private import is_made_up
from mlflow_tune.tracking.open_run import OpenRun
from mlflow_tune.tracking.queries import get_run
from mlflow_tune.tracking.scope import open_run
from mlflow_tune.tracking.store import Store

_log = logging.getLogger("mlflow_tune")


@contextmanager
def outer_run(
    request: RunRequest,
    config: Config,
    sources: list[dict[str, Any]],
    store: Store,
    resumed: ResumedRun | None,
) -> Iterator[RunProgress]:
    """Open the run that holds the searches, and store the resolved `config` on it.

    Call it only once all that can be refused has been, since the run then exists.
    """
    if resumed:
        resumed.check_same(config, sources)
    else:
        _mention_launcher(store, config)
    with ExitStack() as stack:
        if request.dask:
            stack.enter_context(cluster_for(request.dask, config))
        run = stack.enter_context(_opened(config, store, resumed))
        progress = _begin(run, request, config, sources, resumed)
        stack.enter_context(progress.command.running())
        stack.enter_context(run.live(progress.live_state))
        try:
            yield progress
        except KeyboardInterrupt as stop:
            progress.end_early(stop)
            stop.add_note(
                f"Finished candidates are stored. To fit the rest:\n  {progress.resume_command()}"
            )
            raise
        except Exception as error:
            if not (resumed and isinstance(error, InputError)):
                progress.end_early(error)
                raise
            _leave_as_it_was(progress, resumed)
            refusal = error
        else:
            return
    raise refusal


def _begin(
    run: OpenRun,
    request: RunRequest,
    config: Config,
    sources: list[dict[str, Any]],
    resumed: ResumedRun | None,
) -> RunProgress:
    if not (resumed and resumed.searches):
        store_files(run, config, sources)
    data = listed(Path(each["path"]).name for each in sources)
    # Under a prefix, as a launcher logs its own parameters, and none can be changed.
    params = {
        "run.data": data,
        "run.target": config.data.target,
        "run.scoring": ", ".join(config.scoring),
        "run.searches": ", ".join(config.searches),
        "run.seed": config.seed,
    }
    stored = resumed.run.data.params if resumed else {}
    run.log(
        params={key: it for key, it in params.items() if it not in (None, "") and key not in stored}
    )
    labels = {names.RUN_NAME: config.name, names.NOTE: config.note}
    run.log(tags={key: redact(text) for key, text in labels.items() if text})
    if resumed:
        _link_launcher(run, resumed)
    return RunProgress(run, request.command, f"Searches on {data}.")


def _leave_as_it_was(progress: RunProgress, resumed: ResumedRun) -> None:
    """Undo what a refused resume has shown on the run."""
    progress.stop()
    progress.run.status, tags = resumed.run.info.status, resumed.run.data.tags
    before = Description.parse(tags.get(names.DESCRIPTION))
    progress.run.describe(before.ours, tags.get(names.SUMMARY, ""))


def _link_launcher(run: OpenRun, resumed: ResumedRun) -> None:
    """Point the run that `mlflow run` made, which stays empty, at the run that it resumes."""
    run_id = os.environ.get("MLFLOW_RUN_ID")
    if not run_id or run_id == run.id or (launched := get_run(run.store, run_id)) is None:
        return
    name = resumed.run.info.run_name
    tags = {names.RESUMED_RUN_ID: run.id}
    if is_made_up(launched.info.run_name):
        tags[names.RUN_NAME] = f"resume of {name}"
    link = Link.to_run(name, run.experiment_id, run.id)
    text = Paragraph.of(
        "This launch resumed the run ", link, ". The progress and results are there."
    )
    run.other(run_id).log(tags=tags | {names.DESCRIPTION: as_markdown([text])})


def _opened(config: Config, store: Store, resumed: ResumedRun | None) -> Any:
    return open_run(
        redact(config.name or "") or names.dated(str(config.experiment)),
        role="analysis" if config.data.each else "comparison",
        tracking_uri=store,
        experiment=config.experiment,
        tags={names.SEED: config.seed},
        launcher=True,
        reopen=resumed.id if resumed else None,
        code_folder=Path(config.code[0]),
    )


def _mention_launcher(store: Store, config: Config) -> None:
    if not (run_id := os.environ.get("MLFLOW_RUN_ID")):
        return
    launched = get_run(store, run_id)
    if launched is None:
        raise InputError(
            f"The launcher's run {run_id} is not in {store.public_uri}. Give `mlflow run` and this "
            "command one store: set MLFLOW_TRACKING_URI, with an absolute path for SQLite."
        )
    name = store.client.get_experiment(launched.info.experiment_id).name
    if name != config.experiment:
        _log.warning(
            "Using the launcher's experiment %r in place of the config's %r. "
            "To choose it, pass --experiment-name to mlflow run.",
            *(name, config.experiment),
        )
