"""The comparison, top down: who won, whether it is real, what to ship and what each cost."""

from collections.abc import Iterator, Sequence

from mlflow_tune.comparison import comparison_tables
from mlflow_tune.comparison.compared import Compared
from mlflow_tune.comparison.entries import Entry
from mlflow_tune.comparison.holdout_findings import expectation
from mlflow_tune.comparison.pictures import pictures_of
from mlflow_tune.report.page import Block, Findings, Heading, Page, Paragraph, Tone
from mlflow_tune.report.wording import Finding, listed, metric_label

_TONES: dict[str, Tone] = {
    "clear_winner": "good",
    "no_clear_difference": "neutral",
    "not_comparable": "warning",
}
_MAIN_PICTURES = 2


def comparison_page(
    compared: Compared, model_uri: str | None = None, notes: Sequence[str] = ()
) -> Page:
    """Build the comparison's report.

    `model_uri` is that of the winner's model, and `notes` say what was done to the data.
    """
    verdict, pictures = compared.verdict, pictures_of(compared)
    summary: list[Block] = [Paragraph.of(verdict.reason)]
    if verdict.winner:
        summary += _what_to_ship(compared, verdict.winner, model_uri)
    summary += [comparison_tables.searches(compared), *pictures[:_MAIN_PICTURES]]
    if findings := compared.findings():
        summary += [Heading("Findings"), Findings(findings)]
    details: list[Block] = []
    if notes:
        details += [Heading("The data"), Findings([Finding(note) for note in notes])]
    if more := pictures[_MAIN_PICTURES:]:
        details += [Heading("A closer look"), *more]
    details += [Heading("All candidates"), comparison_tables.candidates(compared)]
    details += [Heading("How they ran"), comparison_tables.setups(compared)]
    return Page(_title(compared), verdict.headline, summary, details, _TONES[verdict.kind])


def _title(compared: Compared) -> str:
    names = listed(entry.name for entry in compared.entries)
    if compared.verdict.winner is None:
        return f"Comparison of {names}"
    setup = compared.verdict.winner.record.setup
    folds = "one split" if len(setup.fold_sizes) == 1 else f"{len(setup.fold_sizes):,} folds"
    return f"{names} · {metric_label(setup.scoring)} · {folds} of {setup.data.rows:,} rows"


def _what_to_ship(compared: Compared, winner: Entry, model_uri: str | None) -> Iterator[Block]:
    yield Paragraph.of(
        comparison_tables.search_link(winner),
        " with ",
        comparison_tables.winner_link(winner),
        f" ({model_uri})" if model_uri else "",
        _why(compared),
        label="Ship",
    )
    candidates = sum(len(entry.tried) for entry in compared.entries)
    yield Paragraph.of(expectation(winner, candidates), label="Holdout")


def _why(compared: Compared) -> str:
    if compared.doubts_winner:
        return ", but it is not shown to beat a constant prediction."
    if compared.verdict.kind == "no_clear_difference" and compared.verdict.leads:
        return ", as no search has a better mean."
    return "."
