import errno
import inspect
import subprocess
import sys
import warnings
from dataclasses import fields

import pytest
import typer
from typer.testing import CliRunner

import bayesfdr as bf
from bayesfdr.cli import app
from bayesfdr.cli.command import StrictCommand, command
from bayesfdr.cli.options import DataOptions, ModelOptions


def invoke(function, *arguments):
    app = typer.Typer()
    app.command(cls=StrictCommand)(command(function))
    return CliRunner().invoke(app, arguments)


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (bf.InputError("No sample \x1b[2J[red]."), 1, "Error: No sample \\x1b[2J[red].\n"),
        (OSError(errno.ENOSPC, "No space left", "out"), 1, "Error: out: No space left\n"),
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
    ],
)
def test_trouble_ends_in_one_message(error, code, message):
    def failing():
        raise error

    done = invoke(failing)
    assert (done.exit_code, done.stdout, done.stderr) == (code, "", message)


def test_a_warning_is_one_line():
    def warning():
        warnings.warn("Look at s3.", bf.BayesFDRWarning, stacklevel=1)

    assert invoke(warning).stderr == "Warning: Look at s3.\n"


def settings(model: ModelOptions):
    print(model.settings)


def test_settings_are_read_as_values():
    done = invoke(settings, "--set", "a=1", "--set", "b = 1e-2", "--set", "c=none", "--set", "d=wide")
    assert done.stdout == "{'a': 1, 'b': 0.01, 'c': None, 'd': 'wide'}\n"
    assert "takes KEY=VALUE" in invoke(settings, "--set", "a").stderr
    assert "gives a twice" in invoke(settings, "--set", "a=1", "--set", "a=2").stderr


def test_no_option_keeps_its_last_value_in_silence():
    for name, subcommand in typer.main.get_command(app).commands.items():
        for option in subcommand.params:
            if option.param_type_name == "option" and not option.multiple:
                once = [option.opts[0], *["1"] * (0 if option.is_flag else option.nargs)]
                done = CliRunner().invoke(app, [name, *once, *once])
                assert (done.exit_code, f"{option.opts[0]} is given 2 times" in done.stderr) == (2, True)


def test_the_data_options_are_the_keywords_of_read():
    # `read` passes its other keywords on to `experiment`.
    keywords = {
        name for function in (bf.read, bf.experiment) for name in inspect.signature(function).parameters
    }
    assert {field.name for field in fields(DataOptions)} == keywords - {"options"}


def test_help_imports_no_numerical_library():
    code = "import sys, bayesfdr.cli; print({'numpy', 'pandas', 'matplotlib', 'pymc'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def normalised(data: DataOptions):
    print(*data.read()["expression"][0].values.round(6))


@pytest.mark.parametrize(
    "controls",
    ["ERCC-*", "ERCC-1, ERCC-2", b"ERCC-1\nERCC-2", b'\xef\xbb\xbf"id","note"\r\n"ERCC-1",a\r\nERCC-2,b\r\n'],
)
def test_control_genes_are_a_pattern_a_list_or_a_file(controls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.csv").write_text("gene,a,b,c,d\ng,5,6,7,9\nERCC-1,1,1,3,3\nERCC-2,4,4,6,6\nh,2,3,1,2\n")
    (tmp_path / "s.csv").write_text("sample,condition\na,A\nb,A\nc,B\nd,B\n")
    if isinstance(controls, bytes):
        (tmp_path / "ids.csv").write_bytes(controls)
        controls = "ids.csv"
    options = ["m.csv", "--samples", "s.csv", "--contrast", "B - A", "--values", "log2"]
    assert invoke(normalised, *options, "--control-genes", controls).stdout == "6.0 7.0 6.0 8.0\n"
