"""The addresses of pages in the MLflow UI. They are relative, so they work under any prefix."""

from urllib.parse import quote, urlencode

# Without the workflow type, the UI opens in its view for generative AI.
_WORKFLOW = {"workflowType": "machine_learning"}


def run(experiment_id: str, run_id: str) -> str:
    return _route(quote(f"experiments/{experiment_id}/runs/{run_id}"))


def runs(experiment_id: str, **view: str) -> str:
    """Return the address of an experiment's table of runs, filtered and sorted by `view`."""
    return _route(f"experiments/{experiment_id}/runs", **view)


def model(name: str, version: int | str | None = None) -> str:
    page = f"models/{quote(name, safe='')}"
    return _route(f"{page}/versions/{version}" if version else page)


def _route(page: str, **query: str) -> str:
    return f"#/{page}?{urlencode(query | _WORKFLOW, quote_via=quote)}"
