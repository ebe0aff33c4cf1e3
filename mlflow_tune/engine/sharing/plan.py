from dataclasses import dataclass
from mlflow_tune.engine.work import Fit


@dataclass
class Group:
    fits: tuple
    may_draw: bool


class Planner:
    def __init__(self, job, share_work):
        pass

    def plan(self, params, order, share, keep_order):
        return (Group((Fit(i, params[i]),), True) for i in order)
