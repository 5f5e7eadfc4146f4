"""What the dump writes is pinned by a real sidecar, and must be the grammar of what the real SDKs send."""

import importlib.util
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import openai
import pytest
from harness import ROOT, Sidecar, write_tokenizer

import logitgate

MODELS = '''
import enum
from typing import Annotated, Literal
from pydantic import BaseModel, Field

class Base(BaseModel):
    pass

class Level(str, enum.Enum):
    low = "low"
    high = "high"

class Cat(Base):
    kind: Literal["cat"]

class Dog(Base):
    kind: Literal["dog"]
    barks: bool = True

class Ticket(Base):
    """Files a ticket."""
    level: Level = Field(description="How bad it is")
    count: int = Field(1, ge=1, le=9)
    pet: Annotated[Cat | Dog, Field(discriminator="kind")] | None = None

class Node(Base):
    children: list["Node"] = []
'''

HERMES_TEMPLATE = """{% for message in messages %}{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<stop>{% endfor %}"""


def dump(folder, *arguments):
    command = [sys.executable, "-m", "logitgate.dump", "--out", "schemas", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python/src")}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    (folder / "models.py").write_text(MODELS)
    return folder


@pytest.fixture(scope="module")
def models(folder):
    spec = importlib.util.spec_from_file_location("dumped_models", folder / "models.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def pin_of(binary, folder):
    """Dumps and warms the models. It gives the names of the pins that a spec finds."""
    dumped = dump(folder, "models.py", "--tools", "models.py:Ticket,Node")
    assert dumped.returncode == 0, dumped.stderr
    model = write_tokenizer(folder)
    (model / "chat_template.jinja").write_text(HERMES_TEMPLATE)
    with Sidecar(binary, model) as sidecar, logitgate.Client(sidecar.address) as client:
        client.compile(True)  # which waits for the sidecar
        command = [binary, "warm", "--json", "--address", sidecar.address, folder / "schemas"]
        warmed = subprocess.run(command, capture_output=True, text=True)
        pins = [json.loads(line) for line in warmed.stdout.splitlines()]
        assert warmed.returncode == 0, pins

        def pin_of(spec):
            grammar = client.compile(spec)
            return {pin["name"] for pin in pins if grammar.id in pin["grammar_ids"]}

        yield pin_of


@pytest.fixture(scope="module")
def sent():
    """Gives the body that an SDK sends to a mock, which refuses every request."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_error(400)

    def sent(sdk_class, error, call):
        with sdk_class(base_url=f"http://127.0.0.1:{server.server_port}", api_key="none") as sdk, pytest.raises(error):
            call(sdk)
        return bodies.pop()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield sent
        server.shutdown()


ASK = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}


@pytest.mark.parametrize("name", ["Ticket", "Node"])
def test_what_openai_parse_sends_finds_its_pin(models, pin_of, sent, name):
    model = getattr(models, name)
    openai_sdk = openai.OpenAI, openai.BadRequestError
    chat = sent(*openai_sdk, lambda sdk: sdk.chat.completions.parse(**ASK, response_format=model))
    responses = sent(*openai_sdk, lambda sdk: sdk.responses.parse(model="m", input="Hello", text_format=model))
    assert pin_of(chat["response_format"]["json_schema"]["schema"]) == {f"{name}.openai.json"}
    assert pin_of(responses["text"]["format"]["schema"]) == {f"{name}.openai.json"}
    assert pin_of(model) == {f"{name}.pydantic.json"}


def test_openai_tools_find_their_pins(models, pin_of, sent):
    tools = [openai.pydantic_function_tool(models.Ticket), openai.pydantic_function_tool(models.Node)]
    body = sent(openai.OpenAI, openai.BadRequestError, lambda sdk: sdk.chat.completions.parse(**ASK, tools=tools))
    assert pin_of(logitgate.Tools(body["tools"])) == {"tools.json"}
    assert pin_of(body["tools"][0]["function"]["parameters"]) == {"Ticket.openai.json"}


def test_what_anthropic_parse_sends_finds_its_pin(models, pin_of, sent):
    anthropic = pytest.importorskip("anthropic")
    options = ASK | {"max_tokens": 9, "output_format": models.Ticket}
    body = sent(anthropic.Anthropic, anthropic.BadRequestError, lambda sdk: sdk.messages.parse(**options))
    assert pin_of(body["output_config"]["format"]["schema"]) == {"Ticket.anthropic.json"}


def test_a_model_without_a_schema_does_not_stop_the_others(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("")
    (tmp_path / "app/models.py").write_text(MODELS)
    hook = "from typing import Callable\nfrom .models import Base, Cat\n"
    (tmp_path / "app/more.py").write_text(hook + "class Hook(Base):\n call: Callable\nclass Pen(Base):\n cat: Cat\n")
    dumped = dump(tmp_path, "app/more.py", "--form", "pydantic")
    assert dumped.returncode == 1
    assert "Hook.pydantic.json: not written" in dumped.stderr
    assert os.listdir(tmp_path / "schemas") == ["Pen.pydantic.json"]


@pytest.mark.parametrize(
    ("target", "says"),
    [
        ("absent.py", "no such file"),
        ("absent", "No module named 'absent'"),
        ("models.py:Level", "no Pydantic 2 model named Level"),
        ("json", "defines no Pydantic 2 model"),
    ],
)
def test_a_wrong_call_names_its_cause(folder, target, says):
    dumped = dump(folder, target)
    assert (dumped.returncode, dumped.stdout) == (2, "")
    assert says in dumped.stderr


def test_importing_needs_no_sdk():
    code = "import sys, logitgate.dump; assert not {'pydantic', 'openai', 'anthropic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
