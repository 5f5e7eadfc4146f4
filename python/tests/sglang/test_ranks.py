import json
import os
import subprocess
import sys
from pathlib import Path

from engine_cases import END_THINK, GOOD, is_ticket
from harness import STOP, decode, encode


def test_two_ranks_decide_alike_though_only_the_first_has_a_sidecar(sidecar, chat_model):
    here = Path(__file__).parent
    path = os.pathsep.join([str(here.parent), os.environ.get("PYTHONPATH", "")])
    env = os.environ | {
        "PYTHONPATH": path,
        "LOGITGATE_TIMEOUT": "2",
        "GLOO_SOCKET_IFNAME": "lo",
        "SGLANG_HOST_IP": "127.0.0.1",
    }
    command = [sys.executable, here / "ranks.py", chat_model, str(sidecar._process.pid)]
    printed = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout
    first, second = json.loads(printed.splitlines()[-1])
    assert first == second

    outputs, statuses, reasons = zip(*first, strict=True)
    assert statuses == (None, None, 400, 400) * 2 + (503, None, 503)
    assert outputs[0] == [*encode("x" * 9), END_THINK, *encode(GOOD), STOP]
    assert (outputs[1][3], reasons[1]) == (END_THINK, "force_closed")
    assert is_ticket(decode(outputs[1][4:]))
    assert decode(outputs[9]) == "x" * 50
