"""A promotion as people read it: what moved, on which evidence, and how to undo it."""

import math
import shlex
from collections.abc import Iterator

from mlflow_tune.evaluation.segments import segment_text
from mlflow_tune.evaluation.side_by_side import SideBySide
from mlflow_tune.evaluation.slicing import value_text
from mlflow_tune.evaluation.usual_scores import ERRORS
from mlflow_tune.plain_text import shortened
from mlflow_tune.promotion.decision import CONSTANT, Decision, Evidence, Version
from mlflow_tune.report import routes
from mlflow_tune.report.markdown import as_markdown
from mlflow_tune.report.page import Block, Code, Findings, Link, Page, Paragraph, TableBlock, Tone
from mlflow_tune.report.search_words import search_link
from mlflow_tune.report.wording import Finding, counted, metric_label, number, readable, share
from mlflow_tune.tracking.store import Store

_TONES: dict[str, Tone] = {"promoted": "good", "kept": "neutral"}
_MOST_SEGMENTS = 3


def promotion_page(decision: Decision, store: Store, *, attempt: str) -> Page:
    """Build the report of a decision. `attempt` says who tried and when; a dry run has none."""
    name = decision.challenger.name
    blocks: list[Block] = [
        reason_of(decision),
        *evidence_of(decision),
        *_side_by_side(decision),
        Paragraph.of(attempt or "This was a dry run: nothing was changed or recorded."),
        *(how_to_roll_back(decision, store) if attempt else ()),
    ]
    headline = f"{name}: {_result(decision, 'becomes' if attempt else 'would become')}"
    return Page(f"Promotion of {name}", headline, blocks, tone=tone_of(decision))


def tone_of(decision: Decision) -> Tone:
    return _TONES.get(decision.outcome, "warning")


def reason_of(decision: Decision) -> Paragraph:
    label = "Forced" if decision.outcome == "forced" else "Reason"
    return Paragraph.of(decision.reason, label=label)


def how_to_roll_back(decision: Decision, store: Store) -> Iterator[Block]:
    if decision.moves and decision.champion:
        back = ["--version", str(decision.champion.number), "--force", "REASON", *store.as_option()]
        name = decision.challenger.name
        words = [*back, "--", name] if name.startswith("-") else [name, *back]
        yield Paragraph.of("To roll back:")
        yield Code(shlex.join(["mlflow-tune", "promote", *words]))


def attempt_line(decision: Decision, day: str, experiment_id: str, run_id: str) -> str:
    """Sum up an attempt in a line of Markdown, for the descriptions of both versions."""
    link = Link.to_run(f"Promotion of {decision.challenger} on {day}", experiment_id, run_id)
    return as_markdown(
        [Paragraph.of(link, f": {decision.outcome}, {_result(decision, 'became')}.")]
    )


def judgement(decision: Decision, day: str) -> str:
    """Say what became of the challenger and why, for its model's description."""
    outcome = decision.outcome.capitalize() if decision.moves else "Not promoted"
    return shortened(f"{outcome} on {day}: {decision.reason}", 500)


def _result(decision: Decision, verb: str) -> str:
    if decision.moves:
        return f"{decision.challenger} {verb} the champion"
    if decision.champion:
        return f"{decision.champion} stays the champion"
    return "there is still no champion"


def evidence_of(decision: Decision) -> Iterator[Block]:
    if (evidence := decision.evidence) is None:
        return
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
    if findings := [*_worse_segments(evidence.side_by_side), *map(Finding, evidence.notes)]:
        yield Findings(findings)


def _worse_segments(both: SideBySide | None) -> Iterator[Finding]:
    for each in both.worse[:_MOST_SEGMENTS] if both else ():
        verb, spell = ("wrong on", share) if both and both.are_classes else ("off by", number)
        yield Finding(
            f"Where {segment_text(each.column, each.value)} ({counted(each.rows, 'row')}), the "
            f"challenger is clearly worse: it is {verb} {spell(each.challenger_error)}, and the "
            f"champion {verb} {spell(each.champion_error)}.",
            warning=True,
        )


def _side_by_side(decision: Decision) -> Iterator[Block]:
    if not (decision.evidence and decision.champion):
        return
    if (both := decision.evidence.side_by_side) is None:
        yield Paragraph.of("No segments were compared, as that takes rows that are new to both.")
        return
    rows = [
        [name + " (lower is better)" * (name in ERRORS), *scores]
        for name, scores in both.scores.items()
    ]
    yield TableBlock([f"on the same {both.rows:,} rows", "challenger", "champion"], rows)
    words = [] if both.positive is None else [f"The positive class is {value_text(both.positive)}."]
    if not both.worse:
        words.append("The challenger is not clearly worse in any segment.")
    elif (more := len(both.worse) - _MOST_SEGMENTS) > 0:
        words.append(f"--json lists {counted(more, 'more segment')} in which it is worse.")
    yield from [Paragraph.of(" ".join(words))] * bool(words)


def _check_row(check: Evidence) -> list[object]:
    scores = (readable(score, check.scoring) for score in (check.challenger, check.rival))
    return [metric_label(check.scoring), *scores, "yes" if check.is_clear_loss else "no"]


def _row(version: Version, role: str) -> list[object]:
    link = Link(str(version), routes.model(version.name, version.number))
    return [link, role, search_link(version.record) if version.record else ""]


def _gain(evidence: Evidence) -> str:
    gain = evidence.gain
    text = f"The challenger's gain is {number(gain.value)}"
    if math.isnan(gain.low):
        return f"{text}; these rows give it no interval."
    noise = ", which is within the noise" if gain.low <= 0 <= gain.high else ""
    return f"{text} (95% interval {number(gain.low)} to {number(gain.high)}){noise}."
