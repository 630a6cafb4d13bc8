import sys

import pytest
from support import ROOT

import avdd
from avdd import cli

STORED = ROOT / "tests/stored"


@pytest.mark.parametrize("command", ["init", "check", "run", "schema"])
def test_an_experiment_command_names_the_full_package(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "snakemake", None)
    with pytest.raises(SystemExit, match=f"`avdd {command}` needs the full package"):
        cli.main([command])


@pytest.mark.parametrize(("model", "module"), [("detector", "opensmile"), ("estimator", "skops")])
def test_a_model_names_the_full_package(model, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(avdd.AvddError, match=f"needs the full package, and {module} is not"):
        avdd.predict(STORED / f"format2_{model}.model", STORED / "synthetic001-1-vowel_a.flac")
