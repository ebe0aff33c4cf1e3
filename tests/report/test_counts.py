"""Each count in a sentence is that of the table beside it."""

import re
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mlflow_tune.comparison import comparison_tables
from mlflow_tune.comparison.compared import compare_records
from mlflow_tune.comparison.comparison_page import comparison_page
from mlflow_tune.importance.analysis_page import analysis_page
from mlflow_tune.importance.study import Study
from mlflow_tune.plain_text import shortened
from mlflow_tune.report.markdown import to_markdown
from mlflow_tune.report.page import Findings, TableBlock
from mlflow_tune.search.search_description import search_page
from mlflow_tune.search.version_description import describe_version
from tests.support.made_up import made_up

SPACE = {"a": stats.uniform(0, 1), "b": stats.uniform(0, 1)}
CAUSES = ["ValueError: a={} is bad", "KeyError: {}", "TypeError: no", "OSError: x", "EOFError: y"]


@st.composite
def searches(draw, name, may_halve=True):
    failing, seed = draw(st.floats(0, 0.6)), draw(st.integers(0, 999))
    record = made_up(
        lambda a, b: None if b < failing else a,
        SPACE,
        draw(st.integers(6, 30)),
        noise=draw(st.sampled_from([0.05, 0.3, 2])),
        seed=seed,
        name=name,
    )
    chance = np.random.default_rng(seed)
    rows = [_varied(each, chance) for each in record.candidates]
    if may_halve and draw(st.booleans()):
        again = [each for each in rows if each.index == record.best_index or each.index % 3 == 0]
        rows = [replace(each, resources=10) for each in rows]
        rows += [
            replace(it, index=len(rows) + n, round=1, resources=30) for n, it in enumerate(again)
        ]
    return replace(record, candidates=tuple(rows))


def _varied(candidate, chance):
    error = candidate.error and chance.choice(CAUSES).format(candidate.params["a"])
    train = {"score": float(chance.uniform(1, 3))}
    folds = (replace(fold, error=error, train=train) for fold in candidate.folds)
    return replace(candidate, folds=tuple(folds))


def columns(table):
    cells = zip(*table.cells, strict=True)
    return dict(zip(table.header, cells, strict=True))


def counts(pattern, text):
    return [int(each) for each in re.findall(pattern, text)]


@given(searches("one"), searches("two"))
def test_a_comparison_counts_as_its_tables_do(one, two):
    compared = compare_records([one, two])
    text = "\n".join(each.text for each in compared.findings())
    rows = columns(comparison_tables.candidates(compared))
    notes = [cell.text for cell in rows["Note"]]
    tried = columns(comparison_tables.searches(compared))
    for name, cell in zip(tried["Search"], tried["Tried"], strict=True):
        told = re.findall(rf"^{name.text}: (\d+) of (\d+) candidates failed", text, re.M)
        assert sum(int(count) for count, _ in told) == sum(counts(r"(\d+) failed", cell.text))
        assert {int(total) for _, total in told} <= {cell.order}
        assert len(told) <= 4 and text.count(f"{name.text}: ValueError") <= 1
    assert sum(counts(r"Overfitted: (\d+)", text)) == sum("overfitted" in each for each in notes)
    assert not any("winner" in each and "overfitted" in each for each in notes)
    if compared.verdict.winner:
        level = [it.order for it, note in zip(rows["f1"], notes, strict=True) if "plateau" in note]
        scored = [it.order for it, note in zip(rows["f1"], notes, strict=True) if ":" not in note]
        assert sum(score >= min(level) for score in scored) == len(level)
        assert counts(r"A plateau: (\d+) of", text) in (
            [len(level)],
            [] if len(level) < 3 else None,
        )
        assert set(counts(r"of (\d+) scored", text)) <= {len(scored)}
        total = sum(it.order - sum(counts(r"(\d+) failed", it.text)) for it in tried["Tried"])
        assert counts(r"best of (\d+) scores", to_markdown(comparison_page(compared))) == [total]


@given(searches("one"))
def test_a_search_and_its_version_count_as_the_comparison_does(record):
    (cell,) = columns(comparison_tables.searches(compare_records([record])))["Tried"]
    text = to_markdown(search_page(record))
    assert counts(r"Tried:\*\* (\d+) candidates", text) == [cell.order]
    failed = counts(rf"(\d+) of {cell.order} candidates failed", text)
    assert sum(failed) == sum(counts(r"(\d+) failed", cell.text))
    assert text.count("ValueError") <= 1 + (record.winner is None)
    if record.winner:
        assert counts(r"picked from (\d+)", describe_version(record, [], "m", {})) == [cell.order]


@settings(max_examples=12)
@given(searches("one", may_halve=False), searches("two", may_halve=False))
def test_an_analysis_counts_as_its_table_does(one, two):
    page = analysis_page(Study.of([one, two], {}))
    table = columns(next(it for it in page.details if isinstance(it, TableBlock)))
    found = [item.text for it in page.summary if isinstance(it, Findings) for item in it.items]
    left_out = sum(it.order for it in table["candidates"])
    left_out -= sum(it.order for it in table["distinct and scored"])
    assert sum(counts(r"not finite: (\d+)", " ".join(found))) == left_out
    leading = [cell.text for cell in table["matters most"]]
    for name, count in re.findall(
        r"(\w+) matters most in (\d+)", str([it.title for it in page.pictures])
    ):
        assert leading.count(name) == int(count)
    scored = [each.params for it in (one, two) for each in it.candidates if not each.error]
    for name, value in re.findall(r"\| (\w) .*Still improving at ([\d.]+),", to_markdown(page)):
        assert value in {f"{params[name]:.4g}" for params in scored}


@given(st.lists(st.sampled_from(["0.123456", "max_depth=12", "1e-05", "a"])), st.integers(13, 60))
def test_text_is_shortened_between_words(words, limit):
    short = shortened(" ".join(words), limit)
    kept = short.removesuffix("…").split()
    assert len(short) <= limit and kept == words[: len(kept)]
    assert short.endswith("…") == (kept != words)
