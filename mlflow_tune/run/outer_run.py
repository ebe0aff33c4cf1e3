"""The run that holds all the searches of one command: new, the launcher's, or a resumed one."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mlflow_tune.errors import InputError
from mlflow_tune.project.config.schema import Config
from mlflow_tune.run.dask_cluster import cluster_for
from mlflow_tune.run.resumed_run import ResumedRun
from mlflow_tune.run.run_request import RunRequest
from mlflow_tune.run.stored_files import store_files
from mlflow_tune.tracking import names
from mlflow_tune.tracking.delivery.tokens import is_token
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
) -> Iterator[OpenRun]:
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
        if not (resumed and resumed.searches):
            store_files(run, config, sources)
        try:
            yield run
        except KeyboardInterrupt as stop:
            reference = "last" if is_token(run.id) else run.id
            stop.add_note(
                "Finished candidates are stored. To fit the rest:\n"
                f"  {request.command} --resume {reference}"
            )
            raise
        except InputError as error:
            if not resumed:
                raise
            run.status, refusal = resumed.run.info.status, error  # a refusal changes no run
        else:
            return
    raise refusal


def _opened(config: Config, store: Store, resumed: ResumedRun | None) -> Any:
    return open_run(
        str(config.experiment),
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
