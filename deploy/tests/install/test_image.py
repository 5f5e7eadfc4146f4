"""Carries out both Dockerfiles, and runs the result with no more than the final stage gives it."""

import ast
import os
import re
import shutil
import sys

import dockerfile
import pytest
from support import DEPLOY, ROOT, build_environment, run, running

# Of the libraries in distroless/cc, those that a program may ask for by name.
BASE_LIBRARIES = re.compile(r"(ld-linux[\w-]*|lib(c|m|dl|pthread|resolv|gcc_s|stdc\+\+))\.so\.\d")


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    folder = tmp_path_factory.mktemp("context") / "checkout"
    dockerfile.copy_context(folder)
    return folder


@pytest.fixture(scope="module")
def stages(context, tmp_path_factory):
    stages = dockerfile.build(ROOT / "Dockerfile", context, tmp_path_factory.mktemp("image"), build_environment())
    image = stages[-1]
    for library in re.findall(r"(/\S+) \(0x", run("ldd", image.path(image.entrypoint[0]))):
        assert BASE_LIBRARIES.fullmatch(os.path.basename(library)), f"the base image lacks {library}"
        image.path(library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, image.path(library))
    for mount_point in "/proc", "/dev", "/models":
        image.path(mount_point).mkdir()
    return stages


@pytest.fixture(scope="module")
def engine_python(context, tmp_path_factory):
    """A bare Python stands for vLLM's image."""
    folder = tmp_path_factory.mktemp("engine")
    run(sys.executable, "-m", "venv", folder / "base")
    env = build_environment() | {"PATH": f"{folder}/base/bin:{os.environ['PATH']}"}
    (image,) = dockerfile.build(DEPLOY / "vllm.Dockerfile", context, folder, env)
    tested = re.search(r"tested=(\(.*?\))", (ROOT / "python/src/logitgate/vllm/_patch.py").read_text())
    assert f":v{ast.literal_eval(tested[1])[-1]}." in image.base
    return folder / "base/bin/python"


def contained(image, *options):
    """The start of a command that runs the image as its user, with a read-only root and no network."""
    user, group = image.user.split(":")
    assert int(user) != 0
    return [
        *("bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--uid", user, "--gid", group),
        *("--ro-bind", image.root, "/", "--proc", "/proc", "--dev", "/dev", "--clearenv"),
        *(word for name, value in image.env.items() for word in ("--setenv", name, value)),
        *options,
        *image.entrypoint,
    ]


def test_the_context_is_the_checkout(context):
    status = ["git", "--no-optional-locks", "ls-files", "--deleted"]
    assert run(*status, cwd=context) == run(*status, cwd=ROOT)
    assert run("git", "ls-files", "--others", "--ignored", "--exclude-standard", cwd=context) == ""


def test_it_is_the_full_build(stages):
    image = stages[-1]
    go = re.search(r"^go (\S+)", (ROOT / "go.mod").read_text(), re.MULTILINE)[1]
    assert stages[0].base.startswith(f"golang:{go}-")
    assert "-tags=tokenizers" in run("go", "version", "-m", image.path(image.entrypoint[0]))
    assert re.match(r"v\d+\.\d+\.\d+", run(*contained(image), "--version"))


def test_the_engines_image_has_the_plugin(engine_python):
    load = (
        "from importlib.metadata import entry_points as e; print(e(group='vllm.general_plugins')['logitgate'].load())"
    )
    assert "register" in run(engine_python, "-c", load)


def test_the_two_images_run_the_main_job(stages, engine_python, tokenizer, folder):
    image = stages[-1]
    assert "/run/logitgate" in image.owned
    volumes = ["--ro-bind", tokenizer, "/models", "--bind", folder, "/run/logitgate"]
    settings = ["--setenv", "LOGITGATE_TOKENIZER", "/models", "--bind", folder, "/dev/shm"]
    with running(*contained(image, *volumes, *settings), *image.cmd):
        env = {"LOGITGATE_ADDRESS": f"unix://{folder}/logitgate.sock"}
        shared = folder / f"logitgate-{image.user.split(':')[0]}"
        assert run(engine_python, DEPLOY / "tests/install/main_job.py", tokenizer, shared, env=env, cwd=folder)
