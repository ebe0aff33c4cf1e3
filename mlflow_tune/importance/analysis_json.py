"""An analysis as JSON."""

from typing import Any

from mlflow_tune.importance import sentences
from mlflow_tune.importance.effects import SearchEffects
from mlflow_tune.importance.space_config import space_as_data
from mlflow_tune.importance.study import Study
from mlflow_tune.plain_text import for_json


def summary_json(study: Study) -> dict[str, Any]:
    return {
        "headline": sentences.top_line(study),
        "advice": {name: advice.action for name, advice in study.advice.items()},
        "evidence": {name: advice.evidence for name, advice in study.advice.items()},
        "suggested_space": space_as_data(study.suggestion),
        "importance": {name: search.shares for name, search in study.searches.items()},
        "searches": [_search(name, search) for name, search in study.searches.items()],
        "grid_against_random": {
            name: pair.winner or "tie" for name, pair in study.grid_against_random.items()
        },
        "failures": dict(study.failures),
    }


def _search(name: str, search: SearchEffects) -> dict[str, Any]:
    record, pair = search.record, search.interaction
    figures = {
        "best_score": record.best_score,
        "noise": search.noise,
        "surrogate_r2": search.quality,
    }
    return {
        "name": name,
        "run_id": record.run_id,
        "strategy": record.setup.strategy,
        "n_candidates": len(record.candidates),
        "n_failed": record.n_failed,
        "verdict": search.verdict,
        **for_json(figures),
        "interaction": pair
        and {"between": [pair.first.name, pair.second.name], "share": pair.share},
    }
