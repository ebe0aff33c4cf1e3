"""The comparison's pictures, a module for each. To add one, add a module here.

It needs `RANK`, its place on the page, and `pictures(compared)`, which yields as many as apply.
"""

import pkgutil
from importlib import import_module

from mlflow_tune.comparison.compared import Compared
from mlflow_tune.report.page import Picture


def pictures_of(compared: Compared) -> list[Picture]:
    modules = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    modules.sort(key=lambda module: module.RANK)
    return [picture for module in modules for picture in module.pictures(compared)]
