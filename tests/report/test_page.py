"""The renderers that every report shares."""

import html
import re
import subprocess
import sys

import matplotlib
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from mlflow_tune.report.escape import one_line
from mlflow_tune.report.markdown import to_markdown
from mlflow_tune.report.page import Code, Findings, Link, Page, Paragraph, Picture, TableBlock
from mlflow_tune.report.result import ShownResult
from mlflow_tune.report.terminal import to_rich
from mlflow_tune.report.wording import Finding
from tests.support.comparisons import HOSTILE

texts = st.sampled_from([*HOSTILE, "- a", "1. a", "+ a"]) | st.text(
    "a1 _*`\\[]()<>|&#!$@:/.-+~=\n\x1b", min_size=1
)


def page_of(text):
    table = TableBlock([text], [[text], [Link.to_run(text, "0", "run")]])
    return Page(text, text, [Paragraph.of(text), Findings([Finding(text)]), table], [Code(text)])


def picture(title="A title", draw=lambda figure: figure.subplots().plot([1, 2])):
    return Picture("lines", title, "A caption", pd.DataFrame({"y": [1, 2]}), draw)


@given(texts.map(lambda text: f"{text}z"))
def test_text_stays_text_in_markdown(text):
    shown = MarkdownIt().enable(["table", "strikethrough"]).render(to_markdown(page_of(text)))
    tags = " ".join(re.findall(r"<(\w+)", shown))
    assert tags == "h3 p ul li table thead tr th tbody tr td tr td a p"
    lines = html.unescape(re.sub("<[^>]*>", "", shown)).split("\n")
    assert list(filter(None, lines)) == [one_line(text)] * 6


@given(st.lists(st.lists(st.integers(1, 21), min_size=1, max_size=4), min_size=1, max_size=6))
def test_a_terminal_cuts_no_word_of_a_table_whose_longest_words_fit(columns):
    cells = [" ".join("7" * length for length in column) for column in columns]
    console = Console(width=sum(map(max, columns)) + 2 * (len(columns) - 1), color_system=None)
    with console.capture() as shown:
        console.print(to_rich(Page("t", "h", [TableBlock(["a"] * len(cells), [cells])], [])))
    assert sorted(re.findall("7+", shown.get())) == sorted(" ".join(cells).split())


@given(st.lists(st.integers(1, 60), min_size=2, max_size=8))
def test_a_terminal_cuts_no_word_of_a_table_or_a_command_that_is_too_wide(lengths):
    cells = ["7" * length for length in lengths]
    console, command = Console(width=80, color_system=None), "run " + "/folder" * 20
    page = Page("t", "h", [TableBlock(["a"] * len(cells), [cells]), Code(command)])
    with console.capture() as shown:
        console.print(to_rich(page), crop=False)
    assert re.findall("7+", shown.get()) == cells and command in shown.get()


@given(texts)
def test_text_opens_no_tag_in_html_or_a_notebook(text):
    result, harmless = ShownResult(page_of(text)), ShownResult(page_of("x"))
    for render in (ShownResult.to_html, ShownResult._repr_html_):
        shown = re.sub(r'<span class="word">([^<]*)</span>', r"\1", render(result))
        assert re.findall(r"</?\w+", shown) == re.findall(r"</?\w+", render(harmless))
        assert text in html.unescape(shown)


@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text_in_the_terminal(text):
    shown = str(ShownResult(page_of(text)))
    assert shown.count(one_line(text)) == 6 and "\x1b" not in shown


def test_a_long_description_ends_on_a_whole_row_and_keeps_its_link_to_the_report():
    rows = [[Link.to_run(f"search {at}", "0", "a" * 32)] for at in range(500)]
    text = to_markdown(Page("", "<" * 9000, [TableBlock(["name"], rows)]), "0", "run")
    assert 7500 < len(text) < 8000 and "/runs/run/artifacts/report.html" in text
    assert text.endswith(") |\n\n*There is more than a description can hold.*")


def test_a_printed_result_fits_a_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert 70 < max(map(len, str(ShownResult(page_of("0.123 " * 40))).splitlines())) <= 80


def test_code_cannot_end_its_own_fence():
    code = "a\n```\n<b>"
    (*_, fence) = MarkdownIt().parse(to_markdown(Page("", "h", [Code(code)])))
    assert fence.content == f"{code}\n"


def test_only_a_report_with_a_server_has_links():
    served = ShownResult(page_of("x"), lambda route: f"http://127.0.0.1/{route}")
    local = ShownResult(page_of("x"), lambda route: None)
    for render in (ShownResult.to_html, ShownResult._repr_html_):
        assert '<a href="http://127.0.0.1/#/experiments/0/runs/run?' in render(served)
        assert "<a " not in render(local)


def test_a_picture_is_drawn_once_and_not_for_the_terminal():
    figures = []
    result = ShownResult(Page("", "h", [picture(draw=figures.append)]))
    assert str(result) == "h" and not figures
    assert "data:image/png" in result.to_html() and "data:image/png" in result._repr_html_()
    assert len(figures) == 1 and list(result.frames) == ["lines"]


def test_the_users_matplotlib_settings_neither_show_nor_change():
    title = r"$\not{math}$ costs $5"
    usual = picture(title).png
    with matplotlib.rc_context({"font.size": 30, "savefig.dpi": 20, "text.usetex": True}):
        before = matplotlib.rcParams.copy()
        assert picture(title).png == usual
        with pytest.raises(ZeroDivisionError):
            _ = picture(draw=lambda _: 1 / 0).png
        assert dict.__eq__(matplotlib.rcParams, before)


def test_drawing_loads_no_pyplot():
    code = "import sys; from mlflow_tune.report.style import render"
    code += "; render(lambda figure: figure.subplots(), 'title', 2)"
    code += "; sys.exit('matplotlib.pyplot' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
