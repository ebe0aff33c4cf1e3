"""Puts a page on a run: its description, its pictures and the full report."""

from mlflow_tune.report.html import to_html
from mlflow_tune.report.markdown import REPORT, to_markdown
from mlflow_tune.report.page import Page
from mlflow_tune.tracking.open_run import OpenRun


def publish(run: OpenRun, page: Page, summary: str = "", file: str = REPORT) -> None:
    """Show `page` on the run. `summary` is its line in the experiment's list of runs, if any."""
    for picture in page.pictures:
        from mlflow_tune.report.style import at_screen_size  # a page of text needs no matplotlib

        run.attach(picture.path, at_screen_size(picture.png))
    run.attach(file, to_html(page))  # without links, which MLflow's viewer would not follow
    # Last, so that it never points at a picture that is not there yet.
    run.describe(to_markdown(page, run.experiment_id, run.id, file), summary)
