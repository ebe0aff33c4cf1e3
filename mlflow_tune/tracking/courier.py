"""Turns each kind of message into MLflow calls. Any message can be delivered twice, harmlessly."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunTag

from mlflow_tune.errors import StoreError
from mlflow_tune.tracking import mlflow_private, names, registry
from mlflow_tune.tracking.outbox import Message, Outbox
from mlflow_tune.tracking.store import Store
from mlflow_tune.tracking.tokens import is_token, key_of, with_ids


class Courier:
    def __init__(self, store: Store, outbox: Outbox, ids: dict[str, str]) -> None:
        self.ids = ids  # by token
        self._client = store.raw_client
        self._outbox = outbox
        self._made_twice_maybe: list[tuple[Message, str]] = []

    def deliver(self, message: Message) -> None:
        """A message marked `again` may have arrived before, so what it creates is looked up."""
        filled = with_ids(message, self.ids)
        if message["kind"] != "start" and is_token(filled["run"]):
            raise StoreError("the run that it belongs to was not stored")
        made = getattr(self, f"_{message['kind']}")(filled)
        if "token" in message:
            self.ids[message["token"]] = made

    def deliver_at_once(self, messages: list[Message], seconds: float) -> int:
        """As many candidates as `seconds` allow, in one SQLite transaction. Returns how many.

        If one fails, none has arrived. Other programs cannot write meanwhile, hence the limit.
        """
        made: dict[str, str] = {}
        deadline = time.monotonic() + seconds
        with suppress(Exception):  # delivered one by one, the failure will show its reason
            with mlflow_private.one_transaction(self._client):
                for message in messages:
                    if is_token(self.ids.get(message["run"], message["run"])):
                        break
                    made[message["token"]] = self._candidate(with_ids(message, self.ids))
                    if time.monotonic() > deadline:
                        break
            self.ids.update(made)
            return len(made)
        return 0

    def _start(self, message: Message) -> str:
        keyed = message | {"tags": message["tags"] | {names.KEY: key_of(message["run"])}}
        return str(self._find_or_create(keyed).info.run_id)

    def _candidate(self, message: Message) -> str:
        child = self._find_or_create(message)
        run_id: str = child.info.run_id
        if child.info.status in ("RUNNING", "KILLED"):
            self._log(message["batch"] | {"run": run_id})
            if message["traceback"]:
                self._client.log_text(run_id, message["traceback"], "traceback.txt")
            mlflow_private.set_status(self._client, run_id, message["status"], message["end"])
        return run_id

    def _find_or_create(self, message: Message) -> Run:
        if message.get("again") and (found := self._matching_runs(message)):
            run = found[-1]
        else:
            run = self._client.create_run(
                message["experiment_id"], message["start"], message["tags"], message["name"]
            )
        if message.get("timed_out"):
            self._made_twice_maybe.append((message, run.info.run_id))
        return run

    def _matching_runs(self, message: Message) -> list[Run]:
        keys = [names.KEY] if message["kind"] == "start" else [names.PARENT, names.CANDIDATE]
        where = " and ".join(f"tags.`{key}` = '{message['tags'][key]}'" for key in keys)
        return list(self._client.search_runs([message["experiment_id"]], where))

    def _delete_late_doubles(self) -> None:
        """A stalled server may carry out a request after we gave up on it and sent it again."""
        for message, kept in self._made_twice_maybe:
            for run in self._matching_runs(message):
                if run.info.run_id != kept and not run.data.metrics and not run.data.params:
                    self._client.delete_run(run.info.run_id)

    def _log(self, message: Message) -> None:
        self._client.log_batch(
            message["run"],
            metrics=[Metric(*point) for point in message["metrics"]],
            params=[Param(*entry) for entry in message["params"].items()],
            tags=[RunTag(*entry) for entry in message["tags"].items()],
            synchronous=True,
        )

    _progress = _log

    def _status(self, message: Message) -> None:
        self._delete_late_doubles()
        if message.get("again") and self._client.get_run(message["run"]).info.status == "FINISHED":
            return  # it was resumed elsewhere while this message lay on disk
        mlflow_private.set_status(self._client, message["run"], message["status"], message["end"])

    def _delete(self, message: Message) -> None:
        self._client.delete_run(message["run"])

    def _attach(self, message: Message) -> None:
        content = self._outbox.path_of(message).read_bytes()
        if message["is_text"]:
            content = with_ids(content.decode(), self.ids).encode()
        folder, _, name = message["name"].rpartition("/")
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / name).write_bytes(content)
            self._client.log_artifact(message["run"], str(Path(scratch) / name), folder or None)

    def _dataset(self, message: Message) -> None:
        context = [InputTag("mlflow.data.context", "training")]
        dataset = DatasetInput(Dataset(**message["dataset"]), context)
        self._client.log_inputs(message["run"], [dataset])

    def _model(self, message: Message) -> str:
        return registry.upload_model(self._client, message, self._outbox.path_of(message))

    def _version(self, message: Message) -> str:
        if is_token(message["model_id"]):
            raise StoreError("the model to register was not stored")
        return registry.create_version(self._client, message)

    def _version_tags(self, message: Message) -> None:
        registry.tag_versions(self._client, message)


def merged(messages: list[Message]) -> Message:
    """Several progress messages of one run as one."""
    return messages[0] | {"metrics": [point for each in messages for point in each["metrics"]]}
