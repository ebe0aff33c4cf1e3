"""Writes the model's folder, and reads it back from the store.

`mlflow.sklearn.save_model` would infer requirements in a subprocess, and its flavour ignores
`params`. So the folder is written here, with the same layout and both flavours.
"""

import hashlib
import platform
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pickle import PicklingError
from typing import TYPE_CHECKING, Any

import cloudpickle
import mlflow.artifacts
import numpy as np
import sklearn
import yaml
from mlflow.models import Model

from mlflow_tune import fingerprints
from mlflow_tune.errors import TuneError, redact
from mlflow_tune.tracking.model import loader, origins, pickling
from mlflow_tune.tracking.model.inputs import describe_inputs, signature

if TYPE_CHECKING:
    from mlflow_tune.tracking.store import Store

_PROOF_ROWS = 20
_SCORER_FILE = "scorer.pkl"
_FINGERPRINTS_FILE = "fingerprints.npy"


@dataclass(frozen=True)
class StoredModel:
    estimator: Any
    scorer: Any  # None if it could not be saved
    inputs: loader.Spec
    trained_rows: fingerprints.Hashes | None  # sorted; None for an input that has no plain rows

    @property
    def columns(self) -> list[Any] | None:
        """The columns that it takes, if it was trained on a table."""
        columns = self.inputs.get("columns")
        return None if columns is None else [column["name"] for column in columns]

    def prepare(self, X: Any) -> Any:
        """`X` as the served model would hand it to the estimator."""
        return loader.prepare(X, self.inputs)


def save_model(estimator: Any, X: Any, folder: Path, *, scorer: Any = None) -> None:
    """Write `estimator`, fitted on `X`, to `folder` as an MLflow model."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        contents = pickling.dump(estimator, folder / loader.MODEL_FILE)
        _check_still_answers(contents, X)
    except Exception as error:
        reason = redact(f"{type(error).__name__}: {error}")
        raise TuneError(f"The model could not be saved ({reason}).") from error
    has_code = _save_scorer(scorer, folder) or contents.has_code
    inputs = describe_inputs(estimator, X)
    inputs["python"] = loader.python_version() if contents.has_code else None
    inputs["scorer_python"] = loader.python_version() if has_code else None
    (folder / loader.INPUTS_FILE).write_bytes(cloudpickle.dumps(inputs))
    if inputs["kind"] != "other":
        np.save(folder / _FINGERPRINTS_FILE, np.sort(fingerprints.of_rows(X)))
    _write_environment(origins.requirements(contents.modules), folder)
    _describe(estimator, inputs, folder).save(folder / "MLmodel")


def _check_still_answers(contents: pickling.Contents, X: Any) -> None:
    """A global that only fitting uses may stay behind, but not one that predicting needs."""
    if not contents.left_behind:
        return
    for method in loader.methods_of(contents.copy):
        try:
            getattr(contents.copy, method)(X[:_PROOF_ROWS])
        except (NameError, AttributeError) as error:
            raise PicklingError(
                f"{method} needs {error.name}, which cannot be pickled: create it in the function"
            ) from error


def _save_scorer(scorer: Any, folder: Path) -> bool:
    """Whether it holds code. Only promotion needs it, so a model is still saved without it."""
    try:
        return pickling.dump(scorer, folder / _SCORER_FILE).has_code
    except Exception:  # noqa: BLE001
        return pickling.dump(None, folder / _SCORER_FILE).has_code


def _write_environment(requirements: list[str], folder: Path) -> None:
    python = platform.python_version()
    conda = {
        "name": "mlflow-env",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": requirements}],
    }
    virtualenv = {
        "python": python,
        "build_dependencies": ["pip", "setuptools", "wheel"],
        "dependencies": ["-r requirements.txt"],
    }
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n")
    (folder / "conda.yaml").write_text(yaml.safe_dump(conda))
    (folder / "python_env.yaml").write_text(yaml.safe_dump(virtualenv))


def _describe(estimator: Any, inputs: loader.Spec, folder: Path) -> Model:
    model = Model()
    model.add_flavor(
        "sklearn",
        pickled_model=loader.MODEL_FILE,
        sklearn_version=sklearn.__version__,
        serialization_format="cloudpickle",
        code=None,
    )
    if loader.methods_of(estimator):
        model.signature = signature(estimator, inputs)
        model.add_flavor(
            "python_function",
            loader_module=_copy_loader(folder / "code"),
            code="code",
            python_version=platform.python_version(),
            env={"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        )
    return model


def _copy_loader(folder: Path) -> str:
    """Named after its content, so that models from different releases load side by side."""
    source = Path(loader.__file__).read_bytes()
    name = f"tuned_model_{hashlib.sha256(source).hexdigest()[:12]}"
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.py").write_bytes(source)
    return name


def load_model(store: "Store", model_uri: str) -> tuple[Any, Any]:
    """The estimator, and its scorer or None. Loading runs the code in the model."""
    model = fetch_model(store, model_uri)
    return model.estimator, model.scorer


def fetch_model(store: "Store", model_uri: str) -> StoredModel:
    """All that `save_model` wrote. Loading runs the code in the model."""
    uri = store.uri
    with tempfile.TemporaryDirectory() as scratch:
        try:
            folder = mlflow.artifacts.download_artifacts(
                _location(store, model_uri), dst_path=scratch, tracking_uri=uri, registry_uri=uri
            )
            return read_model(Path(folder))
        except Exception as error:  # noqa: BLE001 - unpickling can raise anything
            reason = f"{type(error).__name__}: {store.reason(error)}"
            raise TuneError(f"The model {model_uri} could not be loaded ({reason}).") from None


def _location(store: "Store", model_uri: str) -> str:
    """Asked of our own client, since MLflow would resolve parts of it in the global store."""
    name, _, version = model_uri.removeprefix("models:/").partition("/")
    if not model_uri.startswith("models:/") or "@" in name:
        return model_uri
    if version:
        return _location(store, store.client.get_model_version_download_uri(name, version))
    return str(store.client.get_logged_model(name).artifact_location)


def read_model(folder: Path) -> StoredModel:
    import mlflow.sklearn

    if not (folder / loader.INPUTS_FILE).exists():  # logged by other means
        return StoredModel(mlflow.sklearn.load_model(str(folder)), None, {"kind": "other"}, None)
    inputs = loader.read_inputs(folder)
    estimator = mlflow.sklearn.load_model(str(folder))
    scorer = rows = None
    if inputs["scorer_python"] in (None, loader.python_version()):
        with suppress(ImportError):
            scorer = cloudpickle.loads((folder / _SCORER_FILE).read_bytes())
    with suppress(FileNotFoundError):
        rows = np.load(folder / _FINGERPRINTS_FILE)
    return StoredModel(estimator, scorer, inputs, rows)
