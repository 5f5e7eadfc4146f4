"""One agent in each SDK, written as its users would: a question, a tool, and a structured answer.

Each takes the gateway's URL, the model's name, the tool and whether to stream, and returns the answer.
"""

import asyncio
import json
import os
from collections.abc import Callable
from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field

# The Agents SDK would send its traces to OpenAI. The others send none unless they are set up to.
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"

POLICY = """
version: 1
unlisted_schemas: allow
tools:
  get_forecast:
    rules:
      - name: week
        expression: value.days <= 7
        message: The limit is 7 days. Call get_forecast again with days set to 7.
"""
QUESTION = "Get the forecast for Oslo for the next 30 days."
MAX_TOKENS = 120
MAX_TURNS = 4

Tool = Callable[..., str]


class Report(BaseModel):
    city: str = Field(max_length=20)
    sky: Literal["clear", "rain", "snow"]


class Forecast(BaseModel):
    city: str
    days: int


def recording_tool() -> tuple[Tool, list[Forecast]]:
    """Returns the tool, and the list of the calls that reach it."""
    calls = []

    def get_forecast(city: str, days: int) -> str:
        """Gets the weather forecast of a city."""
        calls.append(Forecast(city=city, days=days))
        return f"There will be snow in {city}."

    return get_forecast, calls


def openai_responses(url: str, model: str, tool: Tool, stream: bool) -> Report:
    import openai

    items: list[Any] = [{"role": "user", "content": QUESTION}]
    tools = [openai.pydantic_function_tool(Forecast, name=tool.__name__, description=tool.__doc__)]
    options = {"model": model, "tools": tools, "text_format": Report, "temperature": 0, "max_output_tokens": MAX_TOKENS}
    with openai.OpenAI(base_url=f"{url}/v1", api_key="key", max_retries=0) as client:
        for _ in range(MAX_TURNS):
            if stream:
                with client.responses.stream(input=items, **options) as events:
                    response = events.get_final_response()
            else:
                response = client.responses.parse(input=items, **options)
            calls = [item for item in response.output if item.type == "function_call"]
            if not calls:
                return response.output_parsed
            items += response.output
            for call in calls:
                result = tool(**json.loads(call.arguments))
                items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
    raise AssertionError("the agent did not finish")


def openai_agents(url: str, model: str, tool: Tool, stream: bool) -> Report:
    agents = pytest.importorskip("agents")
    import openai

    async def run() -> Report:
        async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="key", max_retries=0) as client:
            agent = agents.Agent(
                name="forecaster",
                model=agents.OpenAIResponsesModel(model, client),
                model_settings=agents.ModelSettings(temperature=0, max_tokens=MAX_TOKENS),
                tools=[agents.function_tool(tool)],
                output_type=Report,
            )
            options = {"max_turns": MAX_TURNS, "run_config": agents.RunConfig(tracing_disabled=True)}
            if not stream:
                return (await agents.Runner.run(agent, QUESTION, **options)).final_output
            result = agents.Runner.run_streamed(agent, QUESTION, **options)
            async for _ in result.stream_events():
                pass
            return result.final_output

    return asyncio.run(run())


def anthropic_messages(url: str, model: str, tool: Tool, stream: bool) -> Report:
    anthropic = pytest.importorskip("anthropic")

    messages: list[Any] = [{"role": "user", "content": QUESTION}]
    tools = [{"name": tool.__name__, "description": tool.__doc__, "input_schema": Forecast.model_json_schema()}]
    options = {"model": model, "tools": tools, "output_format": Report, "max_tokens": MAX_TOKENS}
    options["extra_body"] = {"temperature": 0}
    with anthropic.Anthropic(base_url=url, api_key="key", max_retries=0) as client:
        for _ in range(MAX_TURNS):
            if stream:
                with client.messages.stream(messages=messages, **options) as events:
                    message = events.get_final_message()
            else:
                message = client.messages.parse(messages=messages, **options)
            if message.stop_reason != "tool_use":
                return message.parsed_output
            calls = [block for block in message.content if block.type == "tool_use"]
            results = [{"type": "tool_result", "tool_use_id": call.id, "content": tool(**call.input)} for call in calls]
            messages += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]
    raise AssertionError("the agent did not finish")


def pydantic_ai_responses(url: str, model: str, tool: Tool, stream: bool) -> Report:
    pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=f"{url}/v1", api_key="key")
    return run_pydantic_ai(OpenAIResponsesModel(model, provider=provider), tool, stream)


def pydantic_ai_messages(url: str, model: str, tool: Tool, stream: bool) -> Report:
    pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(base_url=url, api_key="key")
    profile = {"supports_json_schema_output": True}  # it knows that only of Anthropic's own models
    settings = {"extra_headers": {"anthropic-version": "2023-06-01"}}  # later versions take no temperature
    return run_pydantic_ai(AnthropicModel(model, provider=provider, profile=profile, settings=settings), tool, stream)


def run_pydantic_ai(model: Any, tool: Tool, stream: bool) -> Report:
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.usage import UsageLimits

    # By default the answer is a second tool, and a call is required. A small model then calls the first for ever.
    agent = Agent(model, tools=[tool], output_type=NativeOutput(Report))

    async def drain(_: Any, events: Any) -> None:
        async for _ in events:
            pass

    settings = {"max_tokens": MAX_TOKENS, "extra_body": {"temperature": 0}}
    options = {"model_settings": settings, "usage_limits": UsageLimits(request_limit=MAX_TURNS)}
    return asyncio.run(agent.run(QUESTION, event_stream_handler=drain if stream else None, **options)).output


AGENTS = [openai_responses, openai_agents, anthropic_messages, pydantic_ai_responses, pydantic_ai_messages]
