"""The process that `mlflow-tune` and `python -m mlflow_tune` start."""

import atexit
import gc

from mlflow_tune import cli


def main() -> None:
    # Walking the objects of MLflow and scikit-learn for cycles, while they are imported and again
    # at exit, takes a quarter of a small run.
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)
    atexit.register(gc.freeze)
    cli.main(prog_name="mlflow-tune")


if __name__ == "__main__":
    main()
