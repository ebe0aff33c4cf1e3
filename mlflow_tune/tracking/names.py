"""The names of tags and artifacts in the store, and the limits on keys and text.

The names are those of format version 1. Teams query them, so they never change.
"""

import hashlib
import posixpath
import re
import time

from mlflow_tune.plain_text import shortened

SCHEMA_VERSION = 1

ROLE = "tune.role"
SCHEMA = "tune.schema"
KEY = "tune.key"  # finds a run again when the reply to its creation was lost
DIRTY = "tune.dirty"
SUMMARY = "tune.summary"  # a line for the experiment's description, on the runs that it lists
RESUMED_RUN_ID = "tune.resumed_run_id"  # on a launcher's run that went on with another
DATA_NAME = "tune.data"
NOTE = "tune.note"  # what the user says of an attempt
MODEL_URI = "tune.model_uri"  # on an evaluation

STRATEGY = "tune.strategy"
DATA_DIGEST = "tune.data_digest"
FOLDS_DIGEST = "tune.folds_digest"
REPEATABLE = "tune.repeatable"
BEST_RUN_ID = "tune.best_run_id"
COVERAGE = "tune.coverage"
MODEL_ID = "tune.model_id"
HOLDOUT_DIGEST = "tune.holdout_digest"
HOLDOUT_SCORINGS = "tune.holdout_scorings"  # followed by the holdout's digest
TRAINED_ON_HOLDOUT = "tune.trained_on_holdout"

CANDIDATE = "tune.candidate"
BEST = "tune.best"
DROPPED = "tune.dropped"
ERROR = "tune.error"
REUSED_FROM = "tune.reused_from"
# Followed by the search's reuse key, since stores index a tag's name and not its value.
REUSABLE = "tune.reusable."
WARNINGS = "tune.warnings"

VERDICT = "tune.verdict"
WINNER_RUN_ID = "tune.winner_run_id"
COMPARED = "tune.compared"  # the searches' run ids, as a JSON list

SEARCH_RUN_ID = "tune.search_run_id"
BEST_SCORE = "tune.best_score"
CHOSEN_FROM = "tune.chosen_from"  # how many different results its score was the best of
NOTES = "tune.notes"  # what `run` found in the data and did about it
HOLDOUT_SCORE = "tune.holdout_score"
MODEL_VERSION = "tune.model_version"

SEED = "tune.seed"  # only on the outer run of a `run`

# On a version from `run`.
OUTER_RUN_ID = "tune.run_id"
TRAINING = "tune.training"
REFIT_ON = "tune.refit_on"
THRESHOLD = "tune.threshold"

# Of promotion: the aliases, and the tags on a model, its versions and an attempt's run.
CHAMPION, CHALLENGER = "champion", "challenger"
PROMOTING = "tune.promoting."  # followed by the run of an attempt that is moving the alias
PROMOTION_RUN_ID = "tune.promotion_run_id"  # the latest attempt that the version took part in
PROMOTED_BY = "tune.promoted_by"  # the attempt that last made it the champion
MODEL_NAME = "tune.model_name"
CHALLENGER_VERSION = "tune.challenger_version"
CHAMPION_VERSION = "tune.champion_version"
PROMOTED = "tune.promoted"
DECISION = "tune.decision"
REASON = "tune.reason"
EVIDENCE = "tune.evidence"
JUDGED = "tune.judged"  # on a version: the day, outcome and reason of its latest attempt

# Artifacts.
SEARCH_FILE = "search.json"
RESULTS_FILE = "cv_results.csv"
TRACEBACK_FILE = "traceback.txt"
CONFIG_FILE = "config.yaml"
DATA_FILE = "data.json"
MODEL_REPORT = "model.html"
ANALYSIS_FILE = "analysis.json"
SUGGESTED_SPACE_FILE = "suggested_space.yaml"
GROUPS_FILE = "group_fingerprints.npy"
SEEN_ROWS_FILE = "seen_rows/{}.npz"  # by the logged model's name
SEEN_ROWS_IN_MODEL = "fingerprints.npy"  # in a model's folder, where the first release kept them

# Lossless JSON, continued in `<name>.1`, `<name>.2`, … where it is too long for one tag.
RECORD = "tune.record"
SETUP = "tune.setup"
OUTCOME = "tune.outcome"
HOLDOUT = "tune.holdout"

PARENT = "mlflow.parentRunId"
DESCRIPTION = "mlflow.note.content"
USER = "mlflow.user"
RUN_NAME = "mlflow.runName"
MODEL_VERSIONS = "mlflow.modelVersions"  # without it, the UI shows a logged model as unregistered
EXPERIMENT_KIND = "mlflow.experimentKind"
SAVED_VIEW = "mlflow.sharedViewState."  # followed by the view's key

RUN_DESCRIPTION_LIMIT = 8000
DESCRIPTION_LIMIT = 5000  # of an experiment, a registered model and a version

_REFUSED = re.compile(r"[^\w.\- ]")


def key(text: str) -> str:
    """Return `text` as a key that every store takes. A changed key gets a suffix to stay unique."""
    if is_valid_key(text):
        return text
    safe = _REFUSED.sub("_", text).lstrip(".")[:240]
    return f"{safe}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:6]}"


def of_param(name: str) -> str:
    """Return the key of a searched parameter on a candidate's run, where `seed` is the search's."""
    return key("param.seed" if name == "seed" else name)


def dated(name: str) -> str:
    """Return the name for a run that starts now, time first, as the UI cuts names short."""
    return f"{time.strftime('%b %d %H:%M:%S')} {name}"


def undated(name: str) -> str:
    return re.sub(r"^\S+ \d\d \d\d:\d\d:\d\d ", "", name)


def storable(text: str, limit: int) -> str:
    """Cut `text` to `limit`, and escape the NULs and lone surrogates that databases refuse."""
    text = text.replace("\0", "\\0").encode(errors="backslashreplace").decode()
    return shortened(text, limit)


def is_valid_key(text: object) -> bool:
    """Return whether MLflow takes `text` as a key. Keys may become paths, so they must be plain."""
    if not isinstance(text, str) or not re.fullmatch(r"[\w.\-/: ]{1,250}", text):
        return False
    return posixpath.normpath(text) == text != "." and not text.startswith(("..", "/"))
