"""What people write into a description stays, however often our part is rewritten."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlflow_tune import TrackedSearch, promote
from mlflow_tune.tracking import views
from mlflow_tune.tracking.descriptions import Description, rewritten
from tests.support.searches import X, small_grid, y

NOTE = "mlflow.note.content"


def texts(word):
    """Both sides use code fences and table rules, so equal lines must not be mistaken."""
    line = st.integers(0, 9).map(lambda n: f"{word} {n}") | st.sampled_from(["", "```", "|---|"])
    return st.lists(line, max_size=8).map(lambda lines: "\n".join([word, *lines, f"{word} ends"]))


@given(texts("above"), texts("below"), st.lists(texts("ours"), min_size=2, max_size=4))
def test_text_around_ours_stays_whole_and_ours_is_replaced(above, below, versions):
    text = f"{above}\n{rewritten(None, versions[0], 5000)}\n{below}"
    for ours in versions[1:]:
        text = rewritten(text, ours, 5000)
        assert Description.parse(text) == Description(above, ours, below)


@given(texts("ours"), st.data())
def test_a_line_typed_into_ours_or_onto_one_of_its_lines_stays(ours, data):
    lines = rewritten(None, ours, 5000).split("\n")
    lines[data.draw(st.integers(0, len(lines) - 1))] += " Ask Ana first."
    lines.insert(data.draw(st.integers(0, len(lines))), "Do not ship this.")
    text = rewritten("\n".join(lines), "new", 5000)
    assert text.count("Ask Ana first.") == text.count("Do not ship this.") == 1
    assert Description.parse(text).ours == "new"


def test_our_first_line_goes_below_the_new_one_once_it_is_edited():
    text = "Intro\n\n" + rewritten(None, "Live: 2\n\nTable", 5000).replace("2", "2, ok by Ann", 1)
    now = Description.parse(rewritten(text, "Live: 1\n\nTable", 5000))
    assert now == Description("Intro", "Live: 1\n\nTable", "Live: 2, ok by Ann")


@given(st.integers(0, 1000), st.integers(1, 300))
def test_only_our_part_is_cut_to_fit(theirs, lines):
    text = rewritten("x" * theirs, "\n".join(f"line {n}" for n in range(lines)), 1000)
    assert len(text) <= 1000 and text.startswith("x" * theirs)


@pytest.mark.reuses
def test_notes_on_a_run_an_experiment_a_model_and_a_version_outlast_later_work(client):
    def fit():
        search = TrackedSearch(small_grid([1]), experiment="notes", register_as="notes", seed=0)
        return search.fit(X[::2], y[::2])

    def pages():
        return [
            client.get_run(first.run_id_).data.tags[NOTE],
            client.get_experiment_by_name("notes").tags[NOTE],
            client.get_registered_model("notes").description,
            client.get_model_version("notes", "1").description,
        ]

    first = fit()
    run, experiment, model, version = (f"Ask Ana.\n\n{text}\n\nSee the wiki." for text in pages())
    client.set_tag(first.run_id_, NOTE, run)
    client.set_experiment_tag(
        client.get_experiment_by_name("notes").experiment_id, NOTE, experiment
    )
    client.update_registered_model("notes", model)
    client.update_model_version("notes", "1", version)
    score = first.score_holdout(X[1::2], y[1::2])
    promote("notes", version=1, force="the first")
    fit()

    for text, news in zip(
        pages(), ["Holdout", f"{score:.4f}", "Version 2", "Promotion"], strict=True
    ):
        assert text.startswith("Ask Ana.\n\n") and text.count("See the wiki.") == 1
        assert news in text
    assert pages()[0].count("Tried") == 1 and "Nothing is live" not in pages()[2]


@pytest.mark.reuses
def test_an_old_search_loses_its_saved_view_but_not_its_link(client, monkeypatch):
    monkeypatch.setattr(views, "KEPT", 2)
    ids = [TrackedSearch(small_grid([1]), seed=0).fit(X, y).run_id_ for _ in range(3)]
    saved = [key[-32:] for key in client.get_experiment("0").tags if "tune-candidates" in key]
    assert sorted(saved) == sorted(ids[1:])
    oldest, newest = (client.get_run(ids[at]).data.tags[NOTE] for at in (0, -1))
    assert "viewStateShareKey" in newest and "viewStateShareKey" not in oldest
    assert f"%27{ids[0]}%27&orderByKey=metrics.%60mean_test_score%60" in oldest
    assert Description.parse(oldest).below == ""
