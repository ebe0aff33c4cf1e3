"""The comparison, top down: the model, its scores and the decision, and then the searches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlflow_tune.comparison import comparison_tables
from mlflow_tune.comparison.compared import Compared
from mlflow_tune.comparison.entries import Entry
from mlflow_tune.comparison.holdout_findings import expectation, threshold_gain
from mlflow_tune.comparison.pictures import pictures_of
from mlflow_tune.report import search_words
from mlflow_tune.report.page import Block, Findings, Heading, Page, Paragraph, Tone
from mlflow_tune.report.wording import Finding, listed, metric_label

_TONES: dict[str, Tone] = {
    "clear_winner": "good",
    "no_clear_difference": "neutral",
    "not_comparable": "warning",
}
_MAIN_PICTURES = 2


@dataclass(frozen=True)
class Outcome:
    """Says what `run` did with the winner. Its page then leads with that, not with the verdict."""

    headline: str = ""
    tone: Tone = "neutral"
    reasons: Sequence[Block] = ()
    evidence: Sequence[Block] = ()
    constant_is_tested: bool = False  # by that evidence
    threshold: str = ""  # its value, and what it was tuned for
    report: Sequence[Block] = ()  # the first lines of the model report
    notes: Sequence[str] = ()  # on the data
    note: str = ""  # the user's, on the attempt
    advice: str = ""  # on the parameters


def comparison_page(
    compared: Compared, experiments: str = "", outcome: Outcome | None = None
) -> Page:
    """Build the comparison's report. `experiments` names those of the searches."""
    outcome = outcome or Outcome()
    verdict, pictures, findings = compared.verdict, pictures_of(compared), compared.findings()
    entries = compared.entries
    reason, has_decision = Paragraph.of(verdict.reason), bool(outcome.headline)
    # Warnings come early, as the UI folds away all but a description's first lines.
    summary: list[Block] = [_best_model(verdict.winner)] if verdict.winner else [reason]
    summary += [Findings([each for each in findings if each.warning]), *outcome.reasons]
    summary += _on_new_rows(compared, verdict.winner, outcome) if verdict.winner else []
    summary += [reason] if verdict.winner and not has_decision else []
    summary += [Findings([each for each in findings if not (each.minor or each.warning)])]
    summary += [Paragraph.of(outcome.note, label="Note")] if outcome.note else []
    summary += [*outcome.report, *outcome.evidence]
    summary += [Heading(verdict.headline), reason] if has_decision else []
    summary.append(comparison_tables.searches(compared))
    summary += [Paragraph.of(outcome.advice, label="Parameters")] if outcome.advice else []
    records, names = [each.record for each in entries], [each.name for each in entries]
    summary += [search_words.about(records, names, experiments), *pictures[:_MAIN_PICTURES]]
    details = [
        *_section("Also worth knowing", [each for each in findings if each.minor]),
        *_section("The data", [Finding(note) for note in outcome.notes]),
    ]
    if more := pictures[_MAIN_PICTURES:]:
        details += [Heading("A closer look"), *more]
    details += [Heading("All candidates"), comparison_tables.candidates(compared)]
    details += [Heading("How they ran"), comparison_tables.setups(compared)]
    tone = outcome.tone if has_decision else _TONES[verdict.kind]
    return Page(_title(compared), outcome.headline or verdict.headline, summary, details, tone)


def _section(heading: str, findings: list[Finding]) -> list[Block]:
    return [Heading(heading), Findings(findings)] if findings else []


def _title(compared: Compared) -> str:
    names = listed(entry.name for entry in compared.entries)
    if compared.verdict.winner is None:
        return f"Comparison of {names}"
    setup = compared.verdict.winner.record.setup
    return f"{names} · {metric_label(setup.scoring)} · {search_words.data_of(setup)}"


def _best_model(winner: Entry) -> Paragraph:
    record = winner.record
    assert winner.winner
    return Paragraph.of(
        f"{search_words.model_of(record)} with ",
        comparison_tables.winner_link(winner),
        ", from ",
        comparison_tables.search_link(winner),
        f": {search_words.fold_scores(record, winner.winner)}.",
        label="Best model",
    )


def _on_new_rows(compared: Compared, winner: Entry, outcome: Outcome) -> Iterator[Block]:
    candidates = sum(len(entry.tried) - len(entry.record.failed) for entry in compared.entries)
    yield Paragraph.of(expectation(winner, candidates), label="Holdout")
    if outcome.threshold:
        text = f"{outcome.threshold}. {threshold_gain(winner.record.holdout)}"
        yield Paragraph.of(text, label="Decision threshold")
