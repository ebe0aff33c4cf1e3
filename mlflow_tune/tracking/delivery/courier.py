"""Turns each kind of message into MLflow calls. Any message can be delivered twice, harmlessly."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunTag

from mlflow_tune.errors import StoreError
from mlflow_tune.tracking import mlflow_private, names, overviews, registry
from mlflow_tune.tracking.delivery.messages import (
    AddCandidate,
    Attach,
    CreateVersion,
    Creation,
    DeleteRun,
    DescribeExperiment,
    DescribeKilled,
    DescribeModel,
    Log,
    LogDataset,
    LogModel,
    LogModelMetrics,
    Message,
    NoteEvaluation,
    SaveView,
    SetStatus,
    StartRun,
    TagVersions,
)
from mlflow_tune.tracking.delivery.outbox import Outbox
from mlflow_tune.tracking.delivery.tokens import is_token, key_of, with_ids
from mlflow_tune.tracking.descriptions import rewritten
from mlflow_tune.tracking.store import Store


class Courier:
    """Makes the MLflow calls for one outbox, and notes the id that each token gets."""

    def __init__(self, store: Store, outbox: Outbox, ids: dict[str, str]) -> None:
        self.ids = ids  # by token
        self._client = store.raw_client
        self._outbox = outbox
        self._made_twice_maybe: list[tuple[StartRun, str]] = []

    def deliver(self, message: Message) -> None:
        """Carry out one message, or raise."""
        filled = message.with_ids(self.ids)
        if type(message) is not StartRun and is_token(filled.run):
            raise StoreError("the run that it belongs to was not stored")
        if isinstance(message, Creation):
            self.ids[message.token] = self._create(filled)
        else:
            self._write(filled)

    def deliver_at_once(self, candidates: Sequence[AddCandidate], seconds: float) -> int:
        """Store as many candidates as `seconds` allow in one SQLite transaction, and count them.

        If one fails, none has arrived. Other programs cannot write meanwhile, hence the limit.
        """
        made: dict[str, str] = {}
        deadline = time.monotonic() + seconds
        with suppress(Exception):  # delivered one by one, the failure will show its reason
            with mlflow_private.one_transaction(self._client):
                for message in candidates:
                    if is_token(self.ids.get(message.run, message.run)):
                        break
                    made[message.token] = self._candidate(message.with_ids(self.ids))
                    if time.monotonic() > deadline:
                        break
            self.ids.update(made)
            return len(made)
        return 0

    def _create(self, message: Message) -> str:
        match message:
            case AddCandidate():
                return self._candidate(message)
            case StartRun():
                keyed = replace(message, tags=message.tags | {names.KEY: key_of(message.run)})
                return str(self._find_or_create(keyed).info.run_id)
            case LogModel():
                return registry.upload_model(self._client, message, self._outbox.path(message.file))
            case CreateVersion() if not is_token(message.model_id):
                return registry.create_version(self._client, message)
        raise StoreError("the model to register was not stored")

    def _write(self, message: Message) -> None:
        match message:
            case Log():
                self._log(self._keeping_peoples_text(message))
            case LogModelMetrics():
                registry.log_model_metrics(self._client, message)
            case SetStatus():
                self._set_status(message)
            case DeleteRun():
                self._client.delete_run(message.run)
            case Attach():
                self._attach(message)
            case LogDataset():
                context = [InputTag("mlflow.data.context", "training")]
                dataset = DatasetInput(Dataset(**message.dataset), context)
                self._client.log_inputs(message.run, [dataset])
            case TagVersions():
                registry.tag_versions(self._client, message)
            case _:
                self._decorate(message)

    def _decorate(self, message: Message) -> None:
        match message:
            case SaveView():
                self._client.set_experiment_tag(
                    message.experiment_id, *next(iter(message.tag.items()))
                )
            case DescribeExperiment():
                experiment_id = self._client.get_run(message.run).info.experiment_id
                overviews.describe_experiment(self._client, experiment_id)
            case DescribeKilled():
                overviews.describe_killed(self._client, message.run)
            case DescribeModel():
                overviews.describe_model(self._client, message.name)
            case NoteEvaluation():
                registry.note_evaluation(self._client, message)
            case _:
                raise NotImplementedError(message.kind)

    def _keeping_peoples_text(self, message: Log) -> Log:
        if (ours := message.tags.get(names.DESCRIPTION)) is None:
            return message
        current = self._client.get_run(message.run).data.tags.get(names.DESCRIPTION)
        text = rewritten(current, ours, names.RUN_DESCRIPTION_LIMIT)
        return replace(message, tags=message.tags | {names.DESCRIPTION: text})

    def _candidate(self, message: AddCandidate) -> str:
        child = self._find_or_create(message)
        run_id: str = child.info.run_id
        if child.info.status in ("RUNNING", "KILLED"):
            self._log(Log(run=run_id, **message.batch))
            if message.traceback:
                self._client.log_text(run_id, message.traceback, names.TRACEBACK_FILE)
            mlflow_private.set_status(self._client, run_id, message.status, message.end)
        return run_id

    def _find_or_create(self, message: StartRun) -> Run:
        if message.again and (found := self._matching_runs(message)):
            run = found[-1]
        else:
            run = self._client.create_run(
                message.experiment_id, message.start, message.tags, message.name
            )
        if message.timed_out:
            self._made_twice_maybe.append((message, run.info.run_id))
        return run

    def _matching_runs(self, message: StartRun) -> list[Run]:
        keys = [names.PARENT, names.CANDIDATE] if isinstance(message, AddCandidate) else [names.KEY]
        where = " and ".join(f"tags.`{key}` = '{message.tags[key]}'" for key in keys)
        return list(self._client.search_runs([message.experiment_id], where))

    def _delete_late_doubles(self) -> None:
        """Delete runs that a stalled server made after we had given up and asked again."""
        for message, kept in self._made_twice_maybe:
            for run in self._matching_runs(message):
                if run.info.run_id != kept and not run.data.metrics and not run.data.params:
                    self._client.delete_run(run.info.run_id)

    def _log(self, message: Log) -> None:
        self._client.log_batch(
            message.run,
            metrics=[Metric(*point) for point in message.metrics],
            params=[Param(*entry) for entry in message.params.items()],
            tags=[RunTag(*entry) for entry in message.tags.items()],
            synchronous=True,
        )

    def _set_status(self, message: SetStatus) -> None:
        self._delete_late_doubles()
        if message.again and self._client.get_run(message.run).info.status == "FINISHED":
            return  # it was resumed elsewhere while this message lay on disk
        mlflow_private.set_status(self._client, message.run, message.status, message.end)

    def _attach(self, message: Attach) -> None:
        content = self._outbox.path(message.file).read_bytes()
        if message.is_text:
            content = with_ids(content.decode(), self.ids).encode()
        folder, _, name = message.name.rpartition("/")
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / name).write_bytes(content)
            self._client.log_artifact(message.run, str(Path(scratch) / name), folder or None)
