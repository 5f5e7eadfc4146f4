"""The search for the program. deploy/tests/install tries it after real installs."""

import pytest

from logitgate import UnavailableError, _binary


def program(path, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode)
    return path


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The folder of an installed package, whose record names the program."""
    site = tmp_path / "lib/site-packages"
    information = site / "logitgate-1.dist-info"
    information.mkdir(parents=True)
    (information / "METADATA").write_text("Name: logitgate\n")
    (information / "RECORD").write_text("logitgate/_binary.py,,\n../../bin/logitgate,,\n")
    monkeypatch.setattr(_binary, "__file__", str(site / "logitgate/_binary.py"))
    monkeypatch.delenv("LOGITGATE_BINARY", raising=False)
    return site


@pytest.mark.parametrize("place", ["bin", "lib/site-packages/bin"])
def test_it_finds_the_installed_program(place, site, tmp_path):
    installed = program(tmp_path / place / "logitgate")
    assert _binary.find() == installed


def test_the_variable_comes_first(site, tmp_path, monkeypatch):
    program(tmp_path / "bin/logitgate")
    chosen = program(tmp_path / "other")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGITGATE_BINARY", "other")
    assert _binary.find() == chosen

    chosen.chmod(0o644)
    with pytest.raises(UnavailableError, match="LOGITGATE_BINARY is 'other', which is not"):
        _binary.find()


def test_a_program_on_the_path_is_not_taken(site, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(program(tmp_path / "elsewhere/logitgate").parent))
    with pytest.raises(UnavailableError, match=r"Install a wheel.*install Go.*LOGITGATE_BINARY"):
        _binary.find()
