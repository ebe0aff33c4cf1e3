"""What `mlflow-tune run` was asked to do, and the names that follow from it."""

from dataclasses import dataclass
from pathlib import Path

from mlflow_tune.errors import InputError
from mlflow_tune.evaluation.prediction_file import check_destination
from mlflow_tune.project.config.schema import Config
from mlflow_tune.project.data.sources import source_name
from mlflow_tune.tracking.experiments import check_experiment_name
from mlflow_tune.tracking.registry import check_names, model_name_from


@dataclass(frozen=True)
class RunRequest:
    config: Config
    tracking_uri: str | None = None
    resume: str | None = None
    promote: bool = False
    dask: str | None = None
    command: str = "mlflow-tune run"  # as a shell would take it, for the hint on how to resume
    allow_new_inputs: bool = False
    save_holdout: Path | None = None

    def __post_init__(self) -> None:
        if self.save_holdout is None:
            return
        if self.config.data.each or not self.config.holdout.size:
            raise InputError("--save-holdout needs one table, and a holdout above 0.")
        check_destination(self.save_holdout, Path(str(self.config.data.path)))


def with_names(config: Config, *, promote: bool = False) -> Config:
    """Return the config with its experiment's name and, if it registers, its model's name."""
    data = config.data
    default = source_name(data.path) if data.path else _study_name(data.each[0])
    experiment = default if config.experiment is None else config.experiment
    check_experiment_name(experiment)
    registers = config.register_
    if registers is None:
        registers = bool(data.path or config.register_as)
    if promote and (data.each or not registers):
        raise InputError("--promote needs one registered model, so no study and no --no-register.")
    name = (config.register_as or model_name_from(experiment)) if registers else None
    if name:
        check_names(name)
    return config.but(experiment=experiment, register_as=name, register_=None if name else False)


def _study_name(pattern: str) -> str:
    """Name a study after its folder: `keel` for `data/keel/*.dat`."""
    folders = [part for part in Path(pattern).parent.parts[1:] if not set(part) & set("*?[")]
    return folders[-1] if folders else "study"
