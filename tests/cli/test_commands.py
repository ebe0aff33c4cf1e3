import json
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from mlflow_tune.cli import main
from mlflow_tune.cli.output import Output, reported
from mlflow_tune.errors import StoreError
from tests.support.commands import facts_of, in_a_process, invoke, write_config
from tests.support.needs import ROOT
from tests.support.searches import runs
from tests.support.servers import free_port

SHOW_IMPORTS = """
import sys
from mlflow_tune.cli import main
try:
    main(sys.argv[1:])
except SystemExit as end:
    heavy = {"numpy", "pandas", "sklearn", "scipy", "mlflow", "matplotlib"} & sys.modules.keys()
    print(end.code, sorted(heavy))
"""


@pytest.mark.parametrize(
    ("arguments", "code"), [(["--help"], 0), (["run", "--help"], 0), (["run", "tune.yaml"], 2)]
)
def test_help_and_a_misspelt_key_import_nothing_heavy(arguments, code):
    write_config(scorring="f1")
    done = subprocess.run(
        [sys.executable, "-c", SHOW_IMPORTS, *arguments], capture_output=True, text=True
    )
    assert done.stdout.splitlines()[-1] == f"{code} []"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing.yaml"], "Cannot read the config"),
        (["run", "missing.csv", "--target", "y"], "missing.csv"),
        (["run", "tune.yaml", "--scoring", "accuracy_score"], "did you mean accuracy?"),
        (["run", "tune.yaml", "--model", "forrest"], "did you mean forest?"),
        (["run", "tune.yaml", "--strategy", "randm"], "did you mean random?"),
        (["run", "tune.yaml", "--groups", "tenur"], "did you mean tenure?"),
        (["run", "tune.yaml", "--register-as", "a/b"], "a-b"),
        (["run", "tune.yaml", "--budget", "0"], "budget"),
        (["run", "tune.yaml", "--promote", "--no-register"], "--promote needs"),
        (["run", "tune.yaml", "--race", "--strategy", "halving_grid"], "rac"),
        (["init", "table.csv"], "--target"),
        (["compare", "nothing", "nowhere"], "No run"),
        (["analyze", "nothing", "--html", "no/report.html"], "does not exist"),
        (["promote", "nothing"], "no registered models"),
    ],
)
def test_bad_input_gets_one_message_exit_2_and_no_run(client, arguments, message):
    write_config()
    result = invoke(*arguments)
    assert (result.exit_code, result.stdout, runs(client)) == (2, "", [])
    assert message in result.stderr
    assert result.stderr.count("Error:") == 1


def ending_with(outcome, *arguments):
    @click.command()
    @reported
    def command(tracking_uri):
        print("noise")
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def test_json_is_one_valid_object_even_with_nan():
    result = ending_with(Output({"scores": (float("nan"), float("inf"), 1.5)}), "--json")
    assert result.stdout == '{"scores": [null, null, 1.5]}\n'


@pytest.mark.parametrize("kind", [StoreError, RuntimeError])
def test_a_failure_shows_no_traceback_credential_or_control_code(kind):
    result = ending_with(kind("at http://ann:hunter2@127.0.0.1:1 \x1b[2J"), "--json")
    assert result.exit_code == 1
    assert "127.0.0.1" in json.loads(result.stdout)["error"]
    assert not any(each in result.output for each in ("hunter2", "Traceback", "\x1b"))


@pytest.mark.slow
def test_a_store_that_is_down_at_the_start_is_exit_1():
    uri = f"http://ann:hunter2@127.0.0.1:{free_port()}"
    result = invoke("run", write_config(), "--tracking-uri", uri)
    assert result.exit_code == 1
    assert "Cannot reach" in result.stderr
    assert "hunter2" not in result.output


@pytest.mark.slow
def test_stdout_is_only_the_json_whatever_the_estimator_prints(client, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    searches = {"grid": {"space": {"max_depth": [1]}}}
    config = write_config(model="tests.support.counted.Talkative", searches=searches)
    done = in_a_process("run", config, "--json")
    assert json.loads(done.stdout)["winner"] == "grid"
    said = set(done.stderr.splitlines())
    assert {"from Python", "from C"} < said
    assert not [line for line in said if "INFO" in line or "WARNING" in line]


@pytest.mark.slow
def test_the_other_commands_take_what_run_stored(client):
    first = facts_of("run", write_config(model="linear", scoring="accuracy", holdout=0.5))
    compared = facts_of("compare", "grid", first["searches"][1]["run_id"][:8], "--html", "a.html")
    assert (compared["verdict"], compared["winner"]) == (first["verdict"], first["winner"])
    analysed = facts_of("analyze", first["run_id"], "--html", "b.html")
    assert client.get_run(analysed["run_id"]).data.tags["tune.role"] == "analysis"
    assert all("<html" in Path(name).read_text() for name in ("a.html", "b.html"))
    assert not facts_of("promote", "table", "--dry-run")["promoted"]
    assert facts_of("promote", "table", "--version", 1, "--force", "first")["promoted"]
    assert facts_of("sync")["remaining"] == 0


def test_every_command_and_option_is_documented():
    page = (ROOT / "docs" / "cli.md").read_text()
    documented = {
        word.rstrip(".,") for word in page.replace("`", " ").split() if word.startswith("--")
    }
    options = {
        flag
        for command in [main, *main.commands.values()]
        for parameter in command.params
        for flag in parameter.opts
        if flag.startswith("--")
    }
    assert documented - {"--help"} - {word for word in documented if set(word) == {"-"}} == options
    assert all(f"## {name}\n" in page for name in main.commands)
