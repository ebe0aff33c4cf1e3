"""What a test needs from the machine."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def need(present, reason):
    """Skip where something is missing, but fail in CI, which installs it all."""
    if present:
        return present
    if os.environ.get("MLFLOW_TUNE_NO_SKIPS"):
        pytest.fail(reason)
    return pytest.skip(reason)
