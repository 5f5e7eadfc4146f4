"""What a stream does when processes and connections come and go. Most of it runs over both transports."""

import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import SIZE, Sidecar, encode

import logitgate
from logitgate._errors import WireError
from logitgate._socket_wire import SocketWire

GREETING = b"logitgate steps 1\n"


def on_channel(stream):
    return isinstance(stream._call._wire, SocketWire)


def works(client):
    with client.stream() as stream:
        try:
            return not stream.masks([stream.start(None)]).errors
        except logitgate.UnavailableError:
            return False


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def frame(body, code=0):
    return struct.pack("<II", len(body), code) + body


def test_the_channel_is_taken_when_it_is_offered(stream, transport):
    assert on_channel(stream) == (not transport)


def test_the_socket_may_have_another_path_and_name(sidecar, transport, tmp_path, monkeypatch):
    (tmp_path / "my engine.sock").symlink_to(sidecar.address.removeprefix("unix://"))
    monkeypatch.chdir(tmp_path)
    with logitgate.Client("unix:my%20engine.sock") as client, client.stream() as stream:
        assert on_channel(stream) == (not transport)
        assert not stream.masks([stream.start(None)]).errors


def test_a_request_may_be_larger_than_the_socket_holds(stream):
    rows = [stream.start(None)]
    stream.masks(rows, tokens=[[SIZE - 3] * 200_000]).raise_for_errors()
    stream.masks(rows, keep=199_999, tokens=encode("x")).raise_for_errors()


def test_a_client_outlasts_a_restart(own_sidecar, model):
    with logitgate.Client(own_sidecar.address) as client:
        own_sidecar.restart(model)
        assert client.compile(True).id
        own_sidecar.restart(model)
        assert works(client)


def test_a_dropped_stream_frees_its_place_and_its_thread(binary, model, transport):
    flags = ["--max-streams=1", *transport]
    with Sidecar(binary, model, flags=flags) as sidecar, logitgate.Client(sidecar.address) as client:
        before = set(threading.enumerate())
        stream = client.stream()
        stream.masks([stream.start(None)])
        assert not works(client)
        del stream
        eventually(lambda: works(client))
        eventually(lambda: all(thread.name != "logitgate-watchdog" for thread in set(threading.enumerate()) - before))


def test_closing_the_client_interrupts_a_step(own_sidecar):
    client = logitgate.Client(own_sidecar.address)
    stream = client.stream(timeout=1e8)
    own_sidecar.freeze()
    threading.Timer(0.1, client.close).start()
    with pytest.raises(logitgate.UnavailableError, match="closed"):
        stream.masks([stream.start(None)])
    assert stream.closed


def test_a_drain_ends_a_stream_once_it_is_empty(own_sidecar):
    with logitgate.Client(own_sidecar.address) as client, client.stream() as stream:
        rows = [stream.start(None)]
        stream.masks(rows)
        own_sidecar._process.terminate()
        eventually(lambda: not os.path.exists(own_sidecar.address.removeprefix("unix://")))
        assert not stream.masks(rows, tokens=encode("a")).errors
        stream.release(*rows)
        stream.masks([])
        assert own_sidecar._process.wait(30) == 0
        with pytest.raises(logitgate.UnavailableError, match="UNAVAILABLE: the sidecar is stopping"):
            stream.masks([])


FORKING = """
import os, sys, logitgate

client = logitgate.Client(sys.argv[1])
stream = client.stream()
rows = [stream.start(None)]
stream.masks(rows)
ready, done = os.pipe()
if os.fork() == 0:
    try:
        stream.masks(rows, tokens=[1])
    except logitgate.UnavailableError:
        stream.close()
        os.write(done, b"refused")
    os.close(done)
    sys.stdin.read()
    os._exit(0)
os.close(done)
print(os.read(ready, 10).decode(), len(stream.masks(rows, tokens=[2]).errors), flush=True)
sys.stdin.read()
"""


def test_a_forked_child_neither_uses_nor_holds_its_parents_stream(binary, model):
    env = os.environ | {"PYTHONPATH": str(Path(logitgate.__file__).parents[1])}
    with Sidecar(binary, model, flags=["--max-streams=1"]) as sidecar, logitgate.Client(sidecar.address) as client:
        command = [sys.executable, "-c", FORKING, sidecar.address]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as parent:
            assert parent.stdout.readline() == b"refused 0\n"
            parent.send_signal(signal.SIGKILL)
            eventually(lambda: works(client))


@pytest.fixture
def connect(tmp_path, monkeypatch):
    """Opens a wire to a socket that the test answers by hand, and returns both ends."""
    monkeypatch.chdir(tmp_path)
    peers = []

    def connect(greeting=GREETING):
        opening = pool.submit(SocketWire, "socket", 30)
        peer, _ = listener.accept()
        peers.append(peer)
        assert peer.recv(100) == GREETING
        peer.sendall(greeting)
        return opening.result(), peer

    with socket.create_server("socket", family=socket.AF_UNIX) as listener, ThreadPoolExecutor(1) as pool:
        yield connect
    for peer in peers:
        peer.close()


def test_a_proxy_for_grpc_is_told_by_its_first_byte(connect):
    with pytest.raises(ConnectionError):
        connect(greeting=bytes([0, 0, 0, 4, 0, 0, 0, 0, 0]))


def test_a_last_frame_may_come_with_the_answer_before_it(connect):
    wire, peer = connect()
    peer.sendall(frame(b"answer") + frame(b"stopping", code=14))
    peer.close()
    assert wire.round_trip(b"request") == b"answer"
    with pytest.raises(WireError, match="UNAVAILABLE: stopping"):
        wire.round_trip(b"request")
    wire.close()


def test_an_answer_may_be_larger_than_one_read(connect):
    wire, peer = connect()
    answer = bytes(range(251)) * 5000
    threading.Thread(target=peer.sendall, args=[frame(answer) + frame(b"next")]).start()
    assert wire.round_trip(b"request") == answer
    assert wire.round_trip(b"request") == b"next"
    wire.close()


def test_half_an_answer_is_no_answer(connect):
    wire, peer = connect()
    peer.sendall(frame(b"answer")[:-1])
    peer.close()
    with pytest.raises(WireError, match="UNAVAILABLE"):
        wire.round_trip(b"request")
    wire.close()


def test_the_deadline_covers_sending(connect):
    wire, _ = connect()
    wire._timeout = 0.05
    with pytest.raises(TimeoutError):
        wire.round_trip(bytes(2**24))
    wire.close()
