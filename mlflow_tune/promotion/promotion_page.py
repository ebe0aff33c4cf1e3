"""A promotion as people read it: what moved, on which evidence, and how to undo it."""

import math
import shlex
from collections.abc import Iterator

from mlflow_tune.promotion.decision import CONSTANT, Decision, Evidence, Version
from mlflow_tune.report import escape
from mlflow_tune.report.page import Block, Code, Findings, Link, Page, Paragraph, TableBlock, Tone
from mlflow_tune.report.wording import Finding, metric_label, number, readable

_TONES: dict[str, Tone] = {"promoted": "good", "kept": "neutral"}


def promotion_page(decision: Decision, *, attempt: str) -> Page:
    """Build the report of a decision. `attempt` says who tried and when; a dry run has none."""
    name = decision.challenger.name
    blocks: list[Block] = [
        Paragraph.of(decision.reason, label="Forced" if decision.outcome == "forced" else "Reason"),
        *(_evidence(decision, decision.evidence) if decision.evidence else ()),
        Paragraph.of(attempt or "This was a dry run: nothing was changed or recorded."),
    ]
    if attempt and decision.moves and decision.champion:
        back = ["--version", str(decision.champion.number), "--force", "REASON"]
        command = shlex.join(["mlflow-tune", "promote", name, *back])
        blocks += [Paragraph.of("To roll back:"), Code(command)]
    headline = f"{name}: {_result(decision, 'becomes' if attempt else 'would become')}"
    return Page(
        f"Promotion of {name}", headline, blocks, tone=_TONES.get(decision.outcome, "warning")
    )


def attempt_line(decision: Decision, day: str, experiment_id: str, run_id: str) -> str:
    """Sum up an attempt in a line of Markdown, for the descriptions of both versions."""
    link = escape.run_link(f"Promotion of {decision.challenger} on {day}", experiment_id, run_id)
    return f"{link}: {decision.outcome}, {_result(decision, 'became')}."


def _result(decision: Decision, verb: str) -> str:
    if decision.moves:
        return f"{decision.challenger} {verb} the champion"
    if decision.champion:
        return f"{decision.champion} stays the champion"
    return "there is still no champion"


def _evidence(decision: Decision, evidence: Evidence) -> Iterator[Block]:
    scoring = evidence.scoring
    rival = _row(decision.champion, "champion") if decision.champion else [CONSTANT, "", ""]
    rows = [
        [*_row(decision.challenger, "challenger"), readable(evidence.challenger, scoring)],
        [*rival, readable(evidence.rival, scoring)],
    ]
    yield TableBlock(["model", "role", "search", metric_label(scoring)], rows)
    yield Paragraph.of(f"{evidence.text}. {_gain(evidence)}", label="Evidence")
    checks = {each.scoring.name: each for each in evidence.checks.values() if each}
    if rows := [_check_row(each) for each in checks.values()]:
        yield TableBlock(["also scored by", "challenger", "champion", "clearly worse"], rows)
    if evidence.notes:
        yield Findings([Finding(note) for note in evidence.notes])


def _check_row(check: Evidence) -> list[object]:
    scores = (readable(score, check.scoring) for score in (check.challenger, check.rival))
    return [metric_label(check.scoring), *scores, "yes" if check.is_clear_loss else "no"]


def _row(version: Version, role: str) -> list[object]:
    record = version.record
    return [
        str(version),
        role,
        Link(record.name, record.experiment_id, record.run_id) if record else "",
    ]


def _gain(evidence: Evidence) -> str:
    gain = evidence.gain
    text = f"The challenger's gain is {number(gain.value)}"
    if math.isnan(gain.low):
        return f"{text}; these rows give it no interval."
    noise = ", which is within the noise" if gain.low <= 0 <= gain.high else ""
    return f"{text} (95% interval {number(gain.low)} to {number(gain.high)}){noise}."
