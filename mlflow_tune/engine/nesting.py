"""Knowing that code runs inside one of our searches, in whichever thread or process."""

from contextlib import AbstractContextManager

from sklearn import config_context, get_config


class _Marked(float):
    """An unchanged setting that carries the mark.

    scikit-learn hands its settings on to every thread and process that an estimator starts,
    which a thread-local or a context variable would not reach.
    """


def marked_as_search() -> AbstractContextManager[None]:
    mark: AbstractContextManager[None]
    mark = config_context(working_memory=_Marked(get_config()["working_memory"]))
    return mark


def inside_search() -> bool:
    """True in code that runs inside one of our fits or refits."""
    return isinstance(get_config()["working_memory"], _Marked)
