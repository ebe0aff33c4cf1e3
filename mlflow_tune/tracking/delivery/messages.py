"""What can be sent to the store: one record for each kind of message.

An outbox holds each as a line of JSON, with the class's `kind` beside its fields. Kinds and field
names are stored format, so none is ever renamed, and a new field needs a default.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self, TypedDict

from mlflow_tune.tracking.delivery.tokens import with_ids

Tags = dict[str, str]
Point = Sequence[Any]  # a metric's name, value, time in milliseconds and step


class RunData(TypedDict):
    """What one call of MLflow's `log_batch` writes."""

    tags: Tags
    params: dict[str, str]
    metrics: list[Point]


@dataclass(frozen=True, kw_only=True)
class Message:
    """Something to write to one run."""

    kind: ClassVar[str]

    run: str = ""  # its id, or a token for it. `OpenRun.send` fills it in.
    number: int = 0  # its place in the outbox. The writer fills it in.
    again: bool = False  # it may have arrived before, so what it creates is looked up first
    timed_out: bool = False  # the store may yet carry out an earlier attempt

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self)}

    @staticmethod
    def from_json(entry: Mapping[str, Any]) -> "Message":
        record = _BY_KIND[entry["kind"]]
        known = {each.name for each in fields(record)}
        return record(**{name: entry[name] for name in known & entry.keys()})

    def with_ids(self, ids: Mapping[str, str]) -> Self:
        """Return a copy in which each token that has an id is replaced by it."""
        return replace(self, **with_ids(vars(self), ids))


@dataclass(frozen=True, kw_only=True)
class Creation(Message):
    """A message that makes something, whose id later messages know by `token`."""

    token: str = ""
    experiment_id: str = ""


@dataclass(frozen=True, kw_only=True)
class StartRun(Creation):
    kind = "start"

    name: str
    start: int
    tags: Tags


@dataclass(frozen=True, kw_only=True)
class AddCandidate(StartRun):
    """A whole child run, from its start to its end."""

    kind = "candidate"

    batch: RunData
    traceback: str
    status: str
    end: int


@dataclass(frozen=True, kw_only=True)
class Log(Message):
    kind = "log"

    tags: Tags = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: list[Point] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class LogProgress(Log):
    """Points of a live curve, which may be merged and overtaken."""

    kind = "progress"


@dataclass(frozen=True, kw_only=True)
class LogModelMetrics(Message):
    """A model's scores on one data set."""

    kind = "model_metrics"

    metrics: list[Point]
    model_id: str | None
    data: str
    digest: str


@dataclass(frozen=True, kw_only=True)
class SetStatus(Message):
    kind = "status"

    status: str
    end: int | None


@dataclass(frozen=True, kw_only=True)
class DeleteRun(Message):
    kind = "delete"


@dataclass(frozen=True, kw_only=True)
class Attach(Message):
    kind = "attach"

    name: str  # among the run's artifacts
    file: str  # in the outbox
    is_text: bool  # and so may hold tokens


@dataclass(frozen=True, kw_only=True)
class LogDataset(Message):
    kind = "dataset"

    dataset: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class LogModel(Creation):
    kind = "model"

    name: str  # among the models of its run
    file: str = ""  # its folder in the outbox
    label: str = ""  # its name in the UI, with `{run}` for the start of the run's id
    details: RunData | None = None


@dataclass(frozen=True, kw_only=True)
class CreateVersion(Creation):
    kind = "version"

    name: str
    alias: str | None
    model_id: str
    tags: Tags
    description: str


@dataclass(frozen=True, kw_only=True)
class TagVersions(Message):
    """Tags for every registered version of one logged model."""

    kind = "version_tags"

    model_id: str
    tags: Tags
    line: str = ""  # to add to their descriptions


@dataclass(frozen=True, kw_only=True)
class Decoration(Message):
    """A change to a page that others own too. If the store refuses it, nothing is lost."""


@dataclass(frozen=True, kw_only=True)
class SaveView(Decoration):
    kind = "view"

    experiment_id: str
    tag: Tags


@dataclass(frozen=True, kw_only=True)
class DescribeExperiment(Decoration):
    """A request to bring the description of the run's experiment up to date."""

    kind = "experiment_description"


@dataclass(frozen=True, kw_only=True)
class DescribeKilled(Decoration):
    """A request to end the live description of a run whose process has died."""

    kind = "killed_description"


@dataclass(frozen=True, kw_only=True)
class DescribeModel(Decoration):
    """A request to bring a registered model's description up to date."""

    kind = "model_description"

    name: str


@dataclass(frozen=True, kw_only=True)
class NoteEvaluation(Decoration):
    """A line for each version of one logged model, in place of the last line with its label."""

    kind = "evaluation_line"

    model_id: str
    line: str


_BY_KIND: dict[str, type[Message]] = {
    vars(record)["kind"]: record
    for record in list(globals().values())
    if isinstance(record, type) and "kind" in vars(record)
}
