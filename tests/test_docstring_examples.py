"""Every public name has an example in its docstring, and that example runs as it is shown."""

import doctest

import pytest

import mlflow_tune


@pytest.fixture(autouse=True)
def autolog_off_afterwards():
    yield
    mlflow_tune.autolog(disable=True)


@pytest.mark.parametrize("name", mlflow_tune.__all__)
@pytest.mark.reuses
def test_the_docstring_has_an_example_that_runs(client, name):
    docstring = getattr(mlflow_tune, name).__doc__ or ""
    # With no globals, each example has to import all that it uses.
    example = doctest.DocTestParser().get_doctest(docstring, {}, name, None, None)
    assert "Examples" in docstring
    assert example.examples

    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example, out=report.append).failed, "".join(report)
