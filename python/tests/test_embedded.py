"""The embedded sidecar, under real processes that race, fork and are killed."""

import contextlib
import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from harness import wait_for_end

from logitgate import _embedded


class Engine:
    def __init__(self, environment, log):
        self.log = log
        with log.open("w") as stderr:
            self.process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("embedded_engine.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=environment,
                text=True,
                start_new_session=True,
            )

    def __call__(self, line):
        print(line, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait() == 0

    def kill_group(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@pytest.fixture(scope="module")
def bytecode(tmp_path_factory):
    """Variables with which the engines compile each module once. That is most of their work."""
    return {"PYTHONPYCACHEPREFIX": str(tmp_path_factory.mktemp("bytecode")), "PYTHONDONTWRITEBYTECODE": None}


@pytest.fixture
def start(binary, model, bytecode, tmp_path):
    engines = []

    def start(**variables):
        defaults = {"LOGITGATE_BINARY": str(binary), "LOGITGATE_TOKENIZER": str(model)}
        environment = {**os.environ, **bytecode, **defaults, **variables}
        environment = {name: value for name, value in environment.items() if value is not None}
        engines.append(Engine(environment, tmp_path / f"{len(engines)}.log"))
        return engines[-1]

    yield start
    for engine in engines:
        engine.kill_group()


def assert_gone(sidecar):
    wait_for_end(sidecar["pid"])
    assert not os.path.lexists(sidecar["folder"])


def kill(sidecar):
    """Kills a sidecar as if it had started long ago, so that the next starts without a pause."""
    os.utime(Path(sidecar["folder"], "stderr"), (0, 0))
    wait_for_end(sidecar["pid"], kill=True)


def script(path, text):
    path.write_text("#!/bin/sh\n" + text)
    path.chmod(0o700)
    return str(path)


@pytest.mark.parametrize("end", ["finish", "kill", "kill_group"])
def test_nothing_is_left_behind(start, end):
    engine = start()
    sidecar = engine("use()")
    assert engine("use()") == sidecar
    assert stat.S_IMODE(os.stat(sidecar["folder"]).st_mode) == 0o700
    assert "msg=serving" in engine.log.read_text()

    {"finish": engine.finish, "kill": engine.process.kill, "kill_group": engine.kill_group}[end]()
    assert_gone(sidecar)
    assert "restarts" not in engine.log.read_text()


def test_the_sidecar_is_not_in_the_engines_process_tree(start):
    engine = start()
    status = Path(f"/proc/{engine('use()')['pid']}/status").read_text()
    assert f"PPid:\t{engine.process.pid}\n" not in status


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_siblings_share_one_though_their_parent_never_loaded_us(start, method):
    engine = start()
    children = engine(f"start_children({method!r}, 3)")
    sidecar, *others = engine("ask_children('use()')")
    assert others == [sidecar] * 2
    assert engine("'logitgate' in sys.modules") is False
    assert engine.log.read_text().count("msg=serving") == 1

    # Whichever of them started it, the last one keeps it, and restarts it.
    for child in children[:2]:
        wait_for_end(child, kill=True)
    assert engine("ask_children('use()', first=2)") == [sidecar]
    kill(sidecar)
    (second,) = engine("ask_children('use()', first=2)")
    assert second["folder"] == sidecar["folder"]

    wait_for_end(children[2], kill=True)
    assert_gone(second)
    assert engine("use()")["pid"] != second["pid"]


def test_one_of_many_processes_restarts_it(start):
    engine = start()
    first = engine("use()")
    engine("start_children('spawn', 2)")
    assert engine("ask_children('use()')") == [first] * 2

    kill(first)
    second = engine("use()")
    assert second["pid"] != first["pid"]
    assert engine("ask_children('use()')") == [second] * 2
    assert engine.log.read_text().count("restarts its embedded sidecar: it was killed") == 1
    engine.kill_group()
    assert_gone(second)


def test_a_forked_child_holds_no_lock_of_its_parents(start):
    engine = start()
    first = engine("use()")
    (child,) = engine("start_children('fork', 1)")
    engine("ask_children('0')")
    for _ in range(2):
        kill(first)
        first = engine("use()")
    engine.process.kill()
    assert_gone(first)
    wait_for_end(child, kill=True)


def test_an_engine_without_standard_error_keeps_its_lock_to_itself(start):
    engine = start()
    engine("os.close(2)")
    sidecar = engine("use()")
    engine.kill_group()
    assert_gone(sidecar)


def test_a_restart_reads_relative_paths_as_the_start_did(start, model):
    engine = start(LOGITGATE_TOKENIZER=model.name)
    engine(f"os.chdir({str(model.parent)!r})")
    first = engine("use()")
    engine("os.chdir('/')")
    kill(first)
    assert engine("use()")["folder"] == first["folder"]


def test_two_engines_do_not_meet(start):
    engines = [start(), start(LOGITGATE_MAX_MEMORY_MIB="700")]
    first, second = (engine("use()") for engine in engines)
    assert first["folder"] != second["folder"]
    assert first["memory"] <= 4096 << 20
    assert second["memory"] == 700 << 20
    engines[0].kill_group()
    assert_gone(first)
    assert engines[1]("use()") == second


def test_signals_for_the_engine_leave_it_serving(start):
    engine = start()
    sidecar = engine("use()")
    assert os.getpgid(sidecar["pid"]) != engine.process.pid
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        os.kill(sidecar["pid"], number)
        assert engine("use()") == sidecar


def test_a_folder_that_is_not_private_is_passed_over(start):
    engine = start()
    names = engine("list(__import__('itertools').islice(__import__('logitgate')._embedded._names(), 3))")
    loose, link, free = (Path("/tmp", name) for name in names)
    loose.mkdir()
    loose.chmod(0o777)
    link.symlink_to(engine.log.parent)
    try:
        assert engine("use()")["folder"] == str(free)
        assert list(loose.iterdir()) == []
    finally:
        loose.rmdir()
        link.unlink()


def test_a_file_system_without_modes_is_passed_over(tmp_path, monkeypatch):
    share, usual = tmp_path / "share", tmp_path / "usual"
    share.mkdir()
    usual.mkdir()

    def mkdir(path, mode):
        os.mkdir(path, mode)
        if path.parent == share:
            path.chmod(0o777)

    monkeypatch.setattr(Path, "mkdir", mkdir)
    monkeypatch.setattr(_embedded, "_PARENTS", (share, tmp_path / "missing"))
    with pytest.raises(OSError, match=r"share cannot keep a folder private; .*No such file.*missing"):
        _embedded._hold_folder()

    monkeypatch.setattr(_embedded, "_PARENTS", (share, usual))
    folder, hold = _embedded._hold_folder()
    _embedded.locks.remove_if_last(folder, hold)
    assert folder.parent == usual
    assert list(share.iterdir()) == []


def test_the_next_engine_clears_up_after_one_that_died_with_its_sidecar(start):
    engine = start()
    sidecar = engine("use()")
    engine.process.send_signal(signal.SIGSTOP)
    os.waitpid(engine.process.pid, os.WUNTRACED)
    wait_for_end(sidecar["pid"], kill=True)
    engine.kill_group()
    start()("use()")
    assert_gone(sidecar)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"LOGITGATE_MAX_BATCH": "0"}, "--max-batch must be from 1"),
        ({"LOGITGATE_TOKENIZER": "/no/such/tokenizer.json"}, "/no/such/tokenizer.json"),
        ({"LOGITGATE_WARM": "/no/such/folder"}, "--warm"),
    ],
)
def test_a_failed_start_names_its_cause(start, variables, cause):
    engine = start(**variables)
    error = engine("use()")["error"]
    assert error.startswith("UnavailableError: the embedded sidecar failed to start: ")
    assert cause in error
    assert not Path("/tmp", engine("next(sys.modules['logitgate']._embedded._names())")).exists()


def test_without_a_tokenizer_the_error_says_what_to_pass(start):
    assert "tokenizer=" in start(LOGITGATE_TOKENIZER=None)("use()")["error"]


def test_a_sidecar_that_dies_at_once_is_restarted_after_a_pause(start, binary, tmp_path):
    broken = tmp_path / "broken"
    program = script(
        tmp_path / "program", f'if [ -e {broken} ]; then echo no luck >&2; exit 1; fi\nexec {binary} "$@"\n'
    )
    engine = start(LOGITGATE_BINARY=program)
    sidecar = engine("use()")
    engine("gate_pauses()")
    broken.touch()
    wait_for_end(sidecar["pid"], kill=True)
    assert engine("next_pause()") == pytest.approx(1)
    engine("end_pause()")
    assert engine("next_pause()") == pytest.approx(5)
    assert "restarts its embedded sidecar: no luck" in engine.log.read_text()
    broken.unlink()
    engine("end_pause()")
    assert engine("use()")["folder"] == sidecar["folder"]


def test_logits_are_shared_through_the_private_folder(start):
    engine = start()
    sidecar = engine("use()")
    assert engine("mask_shared_logits()") == {"folder": sidecar["folder"], "allowed": [ord("a")]}
    assert sorted(os.listdir(sidecar["folder"])) == ["socket", "stderr"]


def test_it_listens_only_where_it_is_asked_to(start, tmp_path_factory):
    def listeners(pid):
        inodes = set()
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                inodes.add(os.readlink(descriptor))
        tcp = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
        unix = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
        found = {row[1] for row in tcp if f"socket:[{row[9]}]" in inodes}
        return found | {row[7] for row in unix if len(row) > 7 and f"socket:[{row[6]}]" in inodes}

    sidecar = start()("use()")
    assert listeners(sidecar["pid"]) == {sidecar["folder"] + "/socket"}

    named = tmp_path_factory.mktemp("s") / "s"
    engine = start(LOGITGATE_LISTEN=f"unix://{named}")
    sidecar = engine("use()")
    assert listeners(sidecar["pid"]) == {sidecar["folder"] + "/socket", str(named)}
    engine.kill_group()
    assert_gone(sidecar)
    assert not named.exists()
