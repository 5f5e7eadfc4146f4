"""Installs outside the checkout, in each way that the manual gives, and uses what was installed."""

import json
import shutil

import pytest
from installing import DIST, GIT_URL, install
from support import DEPLOY, ROOT, CommandError, run

VERSION = "import importlib.metadata as m; print(m.version('logitgate'))"
FIND = "from logitgate import _binary; print(_binary.find())"


def path_of(folder, *tools):
    """Returns a $PATH with these tools alone."""
    (folder / "tools").mkdir()
    for tool in tools:
        (folder / "tools" / tool).symlink_to(shutil.which(tool))
    return str(folder / "tools")


@pytest.fixture(scope="module", params=["wheel", "git"])
def commands(request, tmp_path_factory):
    if request.param == "wheel":
        return request.getfixturevalue("wheel_commands")
    return install(tmp_path_factory.mktemp("git"), GIT_URL)


def assert_the_command_works(commands, tokenizer, folder):
    logitgate = commands / "logitgate"
    assert logitgate.read_bytes().startswith(b"\x7fELF")
    assert run(logitgate, "--version") == "v" + run(commands / "python", "-c", VERSION, cwd=folder, env={})

    (folder / "colour.json").write_text('{"enum": ["red", "green"]}')
    lines = run(logitgate, "sample", "--tokenizer", tokenizer, "-n", "3", "colour.json", cwd=folder, env={})
    assert [json.loads(json.loads(line)["text"]) in ("red", "green") for line in lines.splitlines()] == [True] * 3


def test_the_command(commands, tokenizer, folder):
    assert_the_command_works(commands, tokenizer, folder)
    assert run(commands / "python", "-c", FIND, cwd=folder, env={}).strip() == str(commands / "logitgate")


def test_an_embedded_sidecar(commands, tokenizer, folder):
    job = shutil.copy(DEPLOY / "tests/install/main_job.py", folder)
    settings = {"LOGITGATE_ADDRESS": "embedded", "LOGITGATE_TOKENIZER": str(tokenizer)}
    assert run(commands / "python", job, tokenizer, cwd=folder, env=settings)


@pytest.mark.parametrize("way", ["subdirectory", "clone", "sdist"])
def test_other_ways_to_build(way, tokenizer, folder):
    (sdist,) = DIST.glob("logitgate-[0-9]*.tar.gz")
    source = {"subdirectory": f"{GIT_URL}#subdirectory=python", "clone": ROOT, "sdist": sdist}[way]
    # Without the cache, since pip would keep a wheel of the sdist under its path.
    assert_the_command_works(install(folder, "--no-deps", "--no-cache-dir", source), tokenizer, folder)


def test_without_go_the_subdirectory_gives_the_client(wheel_commands, run_main_job, folder):
    commands = install(folder, f"{GIT_URL}#subdirectory=python", PATH=path_of(folder, "git"))
    assert not (commands / "logitgate").exists()
    run_main_job([wheel_commands / "logitgate"], commands / "python")
    with pytest.raises(CommandError, match=r"installed without the logitgate program.*install Go"):
        run(commands / "python", "-c", FIND, cwd=folder, env={})


def test_without_go_the_root_names_the_cure(folder):
    with pytest.raises(CommandError, match=r"(?s)cannot run go.*Building needs Go.*#subdirectory=python"):
        install(folder, "--no-deps", ROOT, PATH=path_of(folder))


def test_an_editable_install_builds_nothing(folder):
    commands = install(folder, "--no-deps", "--editable", ROOT / "python")
    assert not (commands / "logitgate").exists()
