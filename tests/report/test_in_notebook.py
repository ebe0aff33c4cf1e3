import nbformat
import pytest
from nbclient import NotebookClient

from tests.support.needs import ROOT

pytestmark = pytest.mark.slow

CELLS = [
    f"import sys; sys.path.insert(0, {str(ROOT)!r})\nfrom tests.support.comparisons import case_1",
    "grid, random = case_1(experiment='in-notebook')",
    "import mlflow_tune\nmlflow_tune.compare(grid, random)",
    "print(grid.run_id_)",
]


def test_progress_a_link_and_the_comparison_render(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    NotebookClient(notebook, timeout=300).execute()
    _, fitting, comparing, (printed,) = (cell.outputs for cell in notebook.cells)
    link = f"/runs/{printed.text.strip()}"

    bars = [output.data["text/html"] for output in fitting if "data" in output]
    assert len(bars) == 2 and '<progress value="8" max="8">' in bars[0] and link in bars[0]

    (shown,) = comparing  # no stray figure, and nothing printed
    page = shown.data["text/html"]
    assert "No clear difference" in page and "No clear difference" in shown.data["text/plain"]
    assert page.count("data:image/png") == 5 and f'href="{server}/#/experiments/' in page
    assert link in page
