"""Puts the sentences, tables and pictures of an analysis in order."""

from collections.abc import Iterator

import numpy as np

from mlflow_tune.importance import search_pictures, sentences, study_pictures
from mlflow_tune.importance.effects import SearchEffects
from mlflow_tune.importance.space_config import space_as_config
from mlflow_tune.importance.study import Study
from mlflow_tune.report.page import (
    Block,
    Cell,
    Code,
    Findings,
    Heading,
    Page,
    Paragraph,
    Picture,
    TableBlock,
)
from mlflow_tune.report.search_words import about, search_link
from mlflow_tune.report.wording import readable

_VERDICTS = {"within_noise": "nothing measurable", "too_few": "too few to tell"}


def analysis_page(study: Study, experiments: str = "") -> Page:
    across = len(study.by_data_set) > 1
    subject = f"{len(study.data_sets)} data sets" if across else study.lead.record.name
    main, further = _study_pictures(study) if across else _search_pictures(study)
    if timing := study_pictures.fit_times(study):
        further.append(timing)
    details: list[Block] = [Heading("In detail"), *further] if further else []
    return Page(
        title=f"What mattered in {subject}",
        headline=sentences.headline(study),
        summary=list(_summary(study, main, experiments)),
        details=[*details, *_tables(study)],
        tone="warning" if study.failures else "good" if study.advice else "neutral",
    )


def _summary(study: Study, pictures: list[Picture], experiments: str) -> Iterator[Block]:
    yield Paragraph.of(sentences.basis(study))
    if study.advice:
        yield _advice_table(study)
    yield about([each.record for each in study.searches.values()], [*study.searches], experiments)
    yield from pictures
    if findings := list(sentences.findings(study)):
        yield Findings(findings)
    if study.advice:
        yield Heading("For the next search")
        yield Code(space_as_config(study.suggestion))


def _search_pictures(study: Study) -> tuple[list[Picture], list[Picture]]:
    if study.lead.verdict == "too_few":
        return [], []
    curves, check = search_pictures.curves(study), search_pictures.surrogate_check(study)
    if not study.advice:
        return [curves], [check]
    by_search = study_pictures.share_map(study) if len(study.searches) > 1 else None
    further = [search_pictures.shares(study), by_search, search_pictures.interaction(study), check]
    return [curves], [each for each in further if each]


def _study_pictures(study: Study) -> tuple[list[Picture], list[Picture]]:
    scored = any(each.seen.scores.size for each in study.searches.values())
    ranges = [study_pictures.score_ranges(study)] if scored else []
    if not study.advice:
        return ranges, []
    main = [study_pictures.overlaid_curves(study), study_pictures.share_map(study)]
    return main, [study_pictures.small_multiples(study), *ranges]


def _advice_table(study: Study) -> TableBlock:
    rows = []
    for name, advice in study.advice.items():
        shares = [each.shares[name] for each in study.by_data_set.values() if name in each.shares]
        share = float(np.mean(shares))
        cell = Cell(sentences.percent(share), share)
        rows.append([study.names[name], cell, sentences.instruction(advice), advice.evidence])
    share_of = "mean share" if len(study.by_data_set) > 1 else "share"
    return TableBlock(["parameter", share_of, "advice", "evidence"], rows)


def _tables(study: Study) -> Iterator[Block]:
    header = [
        "search",
        "candidates",
        "distinct and scored",
        "best",
        "noise",
        "surrogate R²",
        "matters most",
        "interaction",
    ]
    rows = [_search_row(study, name, search) for name, search in study.searches.items()]
    yield Heading("Searches")
    yield TableBlock(header, rows, sortable=len(rows) > 2)
    if len(study.grid_against_random) > 1:
        rows = [
            [name, pair.lead, pair.winner or "tie"]
            for name, pair in study.grid_against_random.items()
        ]
        yield Heading("Grid against random")
        yield TableBlock(["data set", "the grid's lead", "winner"], rows, sortable=True)


def _search_row(study: Study, name: str, search: SearchEffects) -> list[object]:
    record, pair = search.record, search.interaction
    together = "–"
    if pair:
        together = f"{study.names[pair.first.name]} × {study.names[pair.second.name]}"
        together += f" ({sentences.percent(pair.share)})"
    return [
        search_link(record, name),
        len(record.tried),
        len(search.seen.scores),
        readable(record.best_score, record.setup.scoring),
        search.noise,
        Cell("–" if np.isnan(search.quality) else f"{search.quality:.2f}", search.quality),
        study.names[search.leading] if search.leading else _VERDICTS[search.verdict],
        together,
    ]
