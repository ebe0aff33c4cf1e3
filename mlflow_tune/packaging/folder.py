"""Writes the model's folder, and reads it back.

`mlflow.sklearn.save_model` would infer requirements in a subprocess, and its flavour ignores
`params`. So the folder is written here, with the same layout and both flavours.
"""

import hashlib
import pickle
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle
import mlflow
import sklearn
import yaml
from mlflow.models import Model
from mlflow.types import DataType

from mlflow_tune.credentials import redact
from mlflow_tune.errors import TuneError
from mlflow_tune.packaging import loader, origins, pickling
from mlflow_tune.packaging.inputs import describe_inputs, interface_of, signature, unnamed_columns
from mlflow_tune.packaging.scrubbing import Hidden, scrubbed
from mlflow_tune.packaging.secrets import what_to_hide
from mlflow_tune.records import Interface

_PROOF_ROWS = 20
_SCORER_FILE = "scorer.pkl"
_OTHER_SCORERS_FILE = "other_scorers.pkl"
_INTERFACE, _CLASSES = "interface", "classes"  # in the metadata of MLmodel


@dataclass(frozen=True)
class StoredModel:
    """A model as it is read back from its folder, with its scorers and its input types."""

    estimator: Any
    scorer: Any  # the one that selected it; None if it could not be saved
    inputs: loader.Spec
    other_scorers: Mapping[str, Any] = field(default_factory=dict)  # by key in `cv_results_`

    @property
    def columns(self) -> list[Any] | None:
        """The columns that it takes, if it was trained on a table."""
        if self.inputs["kind"] == "other" and hasattr(self.estimator, "feature_names_in_"):
            return list(self.estimator.feature_names_in_)
        columns = self.inputs.get("columns")
        return None if columns is None else [column["name"] for column in columns]

    @property
    def column_specs(self) -> list[loader.Spec]:
        """How it converts each named column: those of its table, or its one column of text."""
        specs = [self.inputs["column"]] if "column" in self.inputs else self.inputs.get("columns")
        return [spec for spec in specs or () if isinstance(spec["name"], str)]

    def prepare(self, X: Any) -> Any:
        """Return `X` as the served model would hand it to the estimator."""
        return loader.prepare(X, self.inputs)

    def features(self, X: Any) -> Any:
        """Prepare rows that a user gave, matching a table's columns by name alone."""
        named = [name for name in self.columns or () if isinstance(name, str)]
        if not (named and hasattr(X, "columns")):
            return self.prepare(X)
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        if missing := [name for name in named if name not in X]:
            raise ValueError(f"it needs columns that the table lacks: {', '.join(missing[:10])}")
        return X[named] if self.inputs["kind"] == "other" else self.prepare(X)


def save_model(
    estimator: Any,
    X: Any,
    folder: Path,
    *,
    scorer: Any = None,
    other_scorers: Mapping[str, Any] | None = None,
) -> None:
    """Write `estimator`, fitted on `X`, to `folder` as an MLflow model."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        contents = pickling.dumps(estimator)
        if contents.left_behind:
            _check_nothing_is_missed(contents.pickle, X)
        hidden = what_to_hide(contents, X)
    except Exception as error:
        reason = redact(f"{type(error).__name__}: {error}")
        raise TuneError(f"The model could not be saved ({reason}).") from error
    (folder / loader.MODEL_FILE).write_bytes(scrubbed(contents.pickle, hidden)[0])
    scorers = {_SCORER_FILE: scorer} | (
        {_OTHER_SCORERS_FILE: other_scorers} if other_scorers else {}
    )
    scorers_have_code = [
        _save_scorer(each, folder / name, hidden) for name, each in scorers.items()
    ]
    inputs = describe_inputs(estimator, X) | {"environment": sorted(hidden.required)}
    inputs["python"] = loader.python_version() if contents.has_code else None
    inputs["scorer_python"] = loader.python_version() if any(scorers_have_code) else None
    (folder / loader.INPUTS_FILE).write_bytes(cloudpickle.dumps(inputs))
    _write_environment(origins.requirements(contents.modules, mlflow.__version__), folder)
    _describe(estimator, inputs, folder).save(folder / "MLmodel")


def _check_nothing_is_missed(content: bytes, X: Any) -> None:
    """Raise if the pickled model cannot predict without a global that was left behind.

    A global that only fitting uses may stay behind.
    """
    model = pickle.loads(content)
    for method in loader.methods_of(model):
        try:
            getattr(model, method)(X[:_PROOF_ROWS])
        except (NameError, AttributeError) as error:
            raise pickle.PicklingError(
                f"{method} needs {error.name}, which cannot be pickled: create it in the function"
            ) from error


def _save_scorer(scorer: Any, path: Path, hidden: Hidden) -> bool:
    """Pickle a scorer to `path`, or None in its place, and return whether it holds code.

    Only promotion needs the scorer, so one that cannot be pickled does not stop the saving.
    """
    try:
        contents = pickling.dumps(scorer)
    except Exception:  # noqa: BLE001
        contents = pickling.dumps(None)
    path.write_bytes(scrubbed(contents.pickle, hidden)[0])
    return contents.has_code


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
    interface = interface_of(estimator, inputs)
    calls = {"inputs": interface.inputs, "offers": [*interface.offers]}
    model = Model(metadata={_INTERFACE: calls, _CLASSES: class_names(estimator)})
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


def class_names(estimator: Any) -> list[str]:
    """Return the labels that a classifier of one target predicts, as text."""
    classes = getattr(estimator, "classes_", ())
    return [redact(str(each)) for each in classes] if getattr(classes, "ndim", 0) == 1 else []


def _copy_loader(folder: Path) -> str:
    """Copy `loader.py` into `folder`, and return the name of the copy's module.

    It is named after its content, so that models from different releases load side by side.
    """
    source = Path(loader.__file__).read_bytes()
    name = f"tuned_model_{hashlib.sha256(source).hexdigest()[:12]}"
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.py").write_bytes(source)
    return name


def read_model(folder: Path) -> StoredModel:
    """Load what `save_model` wrote to `folder`. Loading runs the code in the model."""
    import mlflow.sklearn

    loader.check_loading_is_allowed()
    if not (folder / loader.INPUTS_FILE).exists():  # logged by other means
        columns = Model.load(folder).get_input_schema() or ()
        texts = [it.name for it in columns if it.name and it.type is DataType.string]
        inputs = {"kind": "other", "text_columns": texts}
        return StoredModel(mlflow.sklearn.load_model(str(folder)), None, inputs)
    inputs = loader.read_inputs(folder)
    scorers = {}
    if inputs["scorer_python"] in (None, loader.python_version()):
        for name in (_SCORER_FILE, _OTHER_SCORERS_FILE):
            with suppress(ImportError, FileNotFoundError):
                scorers[name] = cloudpickle.loads((folder / name).read_bytes())
    estimator, others = mlflow.sklearn.load_model(str(folder)), scorers.get(_OTHER_SCORERS_FILE)
    return StoredModel(estimator, scorers.get(_SCORER_FILE), inputs, others or {})


def read_classes(mlmodel: Path) -> list[str]:
    return list((Model.load(mlmodel).metadata or {}).get(_CLASSES, ()))


def read_model_id(mlmodel: Path) -> str | None:
    model_id: str | None = Model.load(mlmodel).model_id
    return model_id


def read_interface(mlmodel: Path) -> Interface:
    """Read how a model is called from its MLmodel file.

    For a model that other code wrote, the signature tells some of it.
    """
    model = Model.load(mlmodel)
    if stored := (model.metadata or {}).get(_INTERFACE):
        return Interface(stored["inputs"], tuple(stored["offers"]))
    if (schema := model.get_input_schema()) is None:
        return Interface()
    if schema.has_input_names():
        return Interface(dict.fromkeys(schema.input_names(), ""))
    width = schema.inputs[0].shape[-1] if schema.is_tensor_spec() else len(schema.inputs)
    return Interface({unnamed_columns(max(1, width)): ""})
