"""Gives the chart's command line to SGLang's own parser, once `make test-sglang` has installed that."""

import json
import os

import pytest
from cluster import containers_of, pod_of, variables_of
from support import ROOT, run
from variants import VARIANTS

PYTHON = ROOT / "build/sglang-venv/bin/python"
PARSE = """
import argparse, json, sys
from sglang.srt.plugins import load_plugins
from sglang.srt.server_args import ServerArgs

load_plugins()
parser = argparse.ArgumentParser(allow_abbrev=False)
ServerArgs.add_cli_args(parser)
print(json.dumps(vars(parser.parse_args(sys.argv[1:])), default=str))
"""


@pytest.mark.skipif(not PYTHON.exists(), reason="needs `make test-sglang`")
def test_sglang_takes_the_command_line(cluster):
    engine = containers_of(pod_of(cluster.objects(VARIANTS["sglang-everything"])))["sglang"]
    settings = {name: value for name, value in variables_of(engine).items() if name.startswith("LOGITGATE_")}
    parsed = json.loads(run(PYTHON, "-c", PARSE, *engine["args"], env=os.environ | settings).splitlines()[-1])
    wanted = {
        "model_path": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "tokenizer_path": "other/tokenizer",
        "grammar_backend": "logitgate",
        "enable_metrics": True,
        "tp_size": 2,
        "host": "127.0.0.1",
        "port": 8000,
    }
    assert {name: parsed[name] for name in wanted} == wanted
