"""`mlflow-tune init`: the config that `run` would use, to edit."""

from mlflow_tune.errors import InputError
from mlflow_tune.project.config.printing import config_text
from mlflow_tune.project.config.schema import Config
from mlflow_tune.project.plan import make_plan
from mlflow_tune.project.plan_summary import plan_notes
from mlflow_tune.report.escape import one_line
from mlflow_tune.run.run_request import with_names


def init(config: Config) -> str:
    """Return the config that `run` would use as YAML, with notes on the data as comments."""
    if config.data.each:
        raise InputError("init takes one table. For a study, change its data.path to data.each.")
    plan = make_plan(with_names(config))
    header = ["Save this as tune.yaml, edit it, then: mlflow-tune run tune.yaml", *plan_notes(plan)]
    return "".join(f"# {one_line(line)}\n" for line in header) + "\n" + config_text(plan.config)
