"""The description of searches that have not ended well: still running, stopped or failed."""

import time
from collections.abc import Sequence

from mlflow_tune.errors import reason_of
from mlflow_tune.plain_text import shortened
from mlflow_tune.report.markdown import to_markdown
from mlflow_tune.report.page import Block, Code, Findings, Link, Page, Paragraph
from mlflow_tune.report.search_words import fold_scores, search_link, settings_of
from mlflow_tune.report.wording import Finding, counted, duration, moment
from mlflow_tune.search.search_description import candidates_link
from mlflow_tune.search.standing import Standing
from mlflow_tune.tracking.descriptions import RUNNING

_MOST_FAILURE_LINES = 8


def count_of(done: int, total: int | None) -> str:
    """Say how many candidates are done. Halving has no total, and fits some of them again."""
    return f"{done:,} of {counted(total, 'candidate')}" if total else counted(done, "candidate run")


def running_page(
    count: str,
    seconds_left: float | None,
    searches: Sequence[Standing],
    resume: Code,
    to_come: str = "",
) -> str:
    """Return the description of a run whose searches, on one table, are under way."""
    failed = sum(each.failures.total for each in searches)
    left = f", about {duration(seconds_left)} left" if seconds_left else ""
    headline = f"{RUNNING}: {count} done{f' ({failed:,} failed)' if failed else ''}{left}"
    blocks: list[Block] = [
        Paragraph([*_leader(searches).parts, to_come], "Leading"),
        _failures(searches),
        Paragraph.of(
            "This page is rewritten every few seconds. If its time stays the same, "
            "the process has ended, or cannot reach the store."
        ),
        resume,
    ]
    return to_markdown(Page("", f"{headline} · as of {moment(time.time())}", blocks))


def ended_page(
    error: BaseException, count: str, searches: Sequence[Standing], resume: Code
) -> tuple[str, str]:
    """Return the description and the summary of a run that `error` has ended."""
    stored = f"{count} finished and {'is' if count.startswith('1 ') else 'are'} stored"
    best = [Paragraph(_leader(searches).parts, "Best so far")] * any(it.leader for it in searches)
    blocks: list[Block]
    if isinstance(error, KeyboardInterrupt):
        headline, blocks = f"Stopped: {stored}", [resume, *best, _failures(searches)]
        return to_markdown(Page("", headline, blocks)), f"{stored}."
    last = searches[-1] if searches else None
    if last and last.done and last.failures.total == last.done:
        # Resuming would keep the failures, and would refuse a changed space.
        headline = f"Failed: all {counted(last.done, 'candidate')} of {last.record.name} failed"
        fix = "Fix the cause, and start a new run. Each is stored with its traceback: "
        blocks = [
            _failures([last]),
            Paragraph.of(fix, candidates_link(last.record), ".", label="Next"),
        ]
        commonest = last.failures.lines(last.done, "failed")[0]
        return to_markdown(Page("", headline, blocks)), f"{commonest}."
    reason = shortened(reason_of(error), 1500)
    blocks = [Paragraph.of(reason, label="Cause"), resume, *best, _failures(searches)]
    return to_markdown(Page("", f"Failed: {stored}", blocks)), reason


def _leader(searches: Sequence[Standing]) -> Paragraph:
    scored = [(each, leader) for each in searches if (leader := each.leader)]
    if not scored:
        return Paragraph.of("No candidate has a score yet.")
    search, leader = max(scored, key=lambda pair: pair[1].mean(pair[0].record.metric))
    record = search.record
    parts: list[str | Link] = [f"{settings_of(leader)}, with {fold_scores(record, leader)}"]
    if leader.resources is not None:
        parts.append(f" in round {leader.round + 1}")
    return Paragraph([*parts, ", in ", search_link(record), " (", candidates_link(record), ")."])


def _failures(searches: Sequence[Standing]) -> Findings:
    lines = [
        f"{each.record.name}: {line}." if len(searches) > 1 else f"{line}."
        for each in searches
        for line in each.failures.lines(each.done, "failed")
    ]
    return Findings([Finding(line) for line in lines[-_MOST_FAILURE_LINES:]])
