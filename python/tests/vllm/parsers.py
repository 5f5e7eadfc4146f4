"""vLLM's tool parsers, each with the format that it reads and a stand-in for its model's tokenizer."""

import json
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest
from jsonschema.validators import validator_for
from random_calls import FORMATS, PIECES, STOP, markers, string_end
from tool_lists import functions
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.parser.harmony_utils import get_encoding
from vllm.parser.parser_manager import ParserManager
from vllm.tool_parsers import ToolParserManager

PARSERS = {
    "apertus": ["apertus"],
    "command-a": ["cohere_command3", "cohere_command4"],
    "deepseek": ["deepseek_v3"],
    "deepseek-v3.1": ["deepseek_v31"],
    "deepseek-v3.2": ["deepseek_v32"],
    "deepseek-v4": ["deepseek_v4"],
    "deepseek-v4.1": ["deepseek_v41"],
    "dots": ["dots"],
    "ergo": ["ergo"],
    "exaone": ["hermes"],
    "firefunction": ["phi4_mini_json"],
    "functiongemma": ["functiongemma"],
    "gemma": ["gemma4"],
    "gigachat": ["gigachat3"],
    "glm": ["glm47", "ling3", "poolside_v1"],
    "granite": ["granite"],
    "granite-20b": ["granite-20b-fc"],
    "harmony": ["openai"],
    "hermes": ["hermes", "granite4"],
    "hunyuan": ["hunyuan_a13b"],
    "hy": ["hy_v3"],
    "hy-v4": ["hy_v4"],
    "inkling": ["inkling"],
    "internlm": ["internlm"],
    "k2-horizon": ["k2_horizon"],
    "kimi-k2": ["kimi_k2"],
    "kimi-k3": ["kimi_k3"],
    "lfm2": ["lfm2"],
    "llama3": ["llama3_json"],
    "llama4": ["llama4_json"],
    "llama4-pythonic": ["llama4_pythonic"],
    "longcat": ["longcat"],
    "mimo": ["mimo"],
    "minicpm": ["minicpm5"],
    "minimax": ["minimax_m2"],
    "minimax-m3": ["minimax_m3"],
    "mistral": ["mistral"],
    "mistral-ids": ["mistral"],
    "mistral-nemo": ["mistral"],
    "muse": ["muse"],
    "olmo3": ["olmo3"],
    "plamo3": ["plamo3"],
    "pythonic": ["pythonic"],
    "qwen3": ["ripple", "ernie45"],
    "qwen3-coder": ["qwen3_coder", "qwen4", "step3p5", "step5", "granite_toolcall_parser"],
    "seed-oss": ["seed_oss"],
    "step3": ["step3"],
    "xlam": ["xlam"],
    "zaya": ["zaya"],
}


class Tokenizer:
    """Has a token for each of a format's markers. Parsers look those up, and then read a whole reply as text."""

    all_special_tokens = all_special_ids = ()
    eos_token_id = STOP

    def __init__(self, name):
        self.vocab = {word: PIECES.index(word.encode()) for word in [*markers(name), string_end(name)]}
        self.control_ids = defaultdict(lambda: STOP, self.vocab)  # for Ergo
        self.init_kwargs = {"token_suffix": ":opensource"}  # for Hy3

    def get_vocab(self):
        return self.vocab

    def convert_tokens_to_ids(self, word):
        return self.vocab.get(word)

    def encode(self, text, **_):
        return [self.vocab[text]] if text in self.vocab else list(text.encode())

    def decode(self, tokens, **_):
        return b"".join(PIECES[token] for token in tokens).decode()


def make_parser(parser, name, request, reasoner=None):
    """Returns what vLLM's server makes of --tool-call-parser. It skips the test if that parser cannot run here."""
    if parser not in ToolParserManager.list_registered():
        pytest.skip(f"this vLLM has no parser {parser}")
    if parser.startswith("cohere"):
        pytest.importorskip("cohere_melody")
    parser_class = ParserManager.get_parser(parser, reasoner, enable_auto_tools=True, is_harmony=name == "harmony")
    if parser.startswith("cohere"):
        return parser_class(
            Tokenizer(name), request.tools, model_config=SimpleNamespace(architecture="Cohere2ForCausalLM")
        )
    return parser_class(Tokenizer(name), request.tools)


def request_for(schemas, **more):
    return ChatCompletionRequest(messages=[{"role": "user", "content": "Go."}], tools=functions(schemas), **more)


def read_calls(parser, name, request, text):
    tokens = get_encoding().encode(text + "<|call|>", allowed_special="all") if name == "harmony" else ()
    reader = make_parser(parser, name, request)
    _, _, calls = reader.parse(text, request, enable_auto_tools=True, model_output_token_ids=tokens)
    return calls or []


def misreading(parser, name, tool, schema, text):
    """Returns what is wrong with a parser's reading of one tool's calls in the named format, or None."""
    calls = read_calls(parser, name, request_for({tool: schema}, tool_choice="auto"), text)
    begins = FORMATS[name]["call"]["begin"]
    mentions = (begins if isinstance(begins, str) else begins[0]).count("{name}")
    if not calls or len(re.findall(rf"\b{re.escape(tool)}\b", text)) > len(calls) * mentions:
        return f"only {len(calls)} calls"
    for call in calls:
        if call.name != tool:
            return f"a call of {call.name!r}"
        try:
            arguments = json.loads(call.arguments)
        except ValueError:
            return f"{call.arguments!r} is not JSON"
        for error in validator_for(schema)(schema).iter_errors(arguments):
            return f"{error.json_path}: {error.message}"
    return None
