"""A loopback server that speaks the OpenAI, Anthropic and Google protocols."""

import asyncio
import json
import re
import threading
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Asked:
    number: int
    path: str
    model: str
    prompt: str
    body: dict
    headers: dict

    @property
    def question(self):
        """The n of the test questions, "What is n + n?"."""
        return int(re.search(r"What is (\d+)", self.prompt)[1])


@dataclass
class Answer:
    text: str = ""
    status: int = 200
    delay: float = 0.0
    model: str | None = None
    stop: str = "stop"  # Or "length" or "refusal".
    input_tokens: int = 20  # Cached ones included.
    output_tokens: int | None = 10  # Reasoning included. None sends no usage.
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    headers: dict = field(default_factory=dict)
    error_code: str | None = None
    cut: bool = False  # Drop the connection part-way through the body.
    body: str | None = None  # Sent as it is, in place of the protocol's reply.
    patch: dict = field(default_factory=dict)  # Replaces keys of the JSON reply.


def right(asked, **more):
    return Answer(f"ANSWER: {2 * asked.question}", **more)


def wrong(asked, **more):
    return Answer("ANSWER: -1", **more)


def by_name(asked):
    """The model "bad" always misses, and any other is always right."""
    return wrong(asked) if "bad" in asked.model else right(asked)


class MockServer:
    def __init__(self):
        self.script = by_name
        self.asked, self.answers = [], []
        self.in_flight = self.most_in_flight = 0
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/{path:.*}", self._handle)
        self._runner = web.AppRunner(
            app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None
        )
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def environment(self, key):
        names = {"MOCK": "/v1", "OPENAI": "/v1", "ANTHROPIC": "", "GOOGLE": ""}
        urls = {f"{name}_BASE_URL": self.url + path for name, path in names.items()}
        return urls | {f"{name}_API_KEY": key for name in names}

    def billed(self, price_in, price_out):
        """What a provider would charge: every call that it took on, delivered or not."""
        taken = [answer for answer in self.answers if answer.status == 200]
        return sum(a.input_tokens * price_in + a.output_tokens * price_out for a in taken) / 1e6

    async def _handle(self, request):
        body = await request.json()
        model = body.get("model") or re.search(r"models/([^:]+)", request.path)[1]
        prompt = _text(body.get("messages") or body.get("input") or body["contents"])
        asked = Asked(len(self.asked), request.path, model, prompt, body, dict(request.headers))
        self.asked.append(asked)
        self.answers.append(answer := self.script(asked))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(answer.delay)
        finally:
            self.in_flight -= 1
        if answer.body is not None:
            kind = "text/html" if answer.body.startswith("<") else "application/json"
            return web.Response(text=answer.body, status=answer.status, content_type=kind)
        if answer.status != 200:
            code = answer.error_code or answer.status
            error = {"type": "error", "error": {"type": "x", "message": answer.text, "code": code}}
            return web.json_response(error, status=answer.status, headers=answer.headers)
        shape = next(shape for end, shape in _SHAPES.items() if request.path.endswith(end))
        reply = shape(answer, answer.model or model) | answer.patch
        data = _events(reply) if body.get("stream") else json.dumps(reply).encode()
        kind = "text/event-stream" if body.get("stream") else "application/json"
        if not answer.cut:
            return web.Response(body=data, content_type=kind)
        response = web.StreamResponse(headers={"content-type": kind})
        await response.prepare(request)
        await response.write(data[: len(data) * 2 // 3])
        request.transport.close()
        return response


def _text(value):
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    if isinstance(value, dict):
        return _text(value.get("content") or value.get("parts") or value.get("text", ""))
    return value


def _counted(answer, key, usage):
    return {} if answer.output_tokens is None else {key: usage(answer)}


def _openai_usage(answer, inward, outward):
    return {
        f"{inward}_tokens": answer.input_tokens,
        f"{outward}_tokens": answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        f"{inward}_tokens_details": {"cached_tokens": answer.cached_tokens},
        f"{outward}_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
    }


def _chat(answer, model):
    refused = answer.stop == "refusal"
    message = {
        "role": "assistant",
        "content": None,
        "refusal" if refused else "content": answer.text,
    }
    choice = {"index": 0, "message": message, "finish_reason": "stop" if refused else answer.stop}
    reply = {"id": "c", "object": "chat.completion", "created": 0, "model": model}
    usage = _counted(answer, "usage", lambda a: _openai_usage(a, "prompt", "completion"))
    return reply | {"choices": [choice]} | usage


def _responses(answer, model):
    part = {"type": "output_text", "text": answer.text, "annotations": []}
    if answer.stop == "refusal":
        part = {"type": "refusal", "refusal": answer.text}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    cut = answer.stop == "length"
    return {
        "id": "r",
        "object": "response",
        "created_at": 0,
        "model": model,
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": [message | {"content": [part]}],
        "parallel_tool_calls": False,
        "tool_choice": "auto",
        "tools": [],
    } | _counted(answer, "usage", lambda a: _openai_usage(a, "input", "output"))


def _messages(answer, model):
    def usage(a):
        return {
            "input_tokens": a.input_tokens - a.cached_tokens,
            "cache_read_input_tokens": a.cached_tokens,
            "output_tokens": a.output_tokens,
            "output_tokens_details": {"thinking_tokens": a.reasoning_tokens},
        }

    stop = {"stop": "end_turn", "length": "max_tokens"}.get(answer.stop, answer.stop)
    reply = {"id": "m", "type": "message", "role": "assistant", "model": model, "stop_reason": stop}
    return (
        reply
        | {"content": [{"type": "text", "text": answer.text}]}
        | _counted(answer, "usage", usage)
    )


def _events(message):
    start = message | {"content": [], "stop_reason": None}
    delta = {"type": "text_delta", "text": message["content"][0]["text"]}
    events = {
        "message_start": {"message": start},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {
            "delta": {"stop_reason": message["stop_reason"]},
            "usage": start["usage"],
        },
        "message_stop": {},
    }
    lines = (f"event: {k}\ndata: {json.dumps({'type': k} | v)}\n\n" for k, v in events.items())
    return "".join(lines).encode()


def _gemini(answer, model):
    def usage(a):
        return {
            "promptTokenCount": a.input_tokens,
            "cachedContentTokenCount": a.cached_tokens,
            "candidatesTokenCount": a.output_tokens - a.reasoning_tokens,
            "thoughtsTokenCount": a.reasoning_tokens,
            "totalTokenCount": a.input_tokens + a.output_tokens,
        }

    stop = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}.get(
        answer.stop, answer.stop
    )
    candidate = {
        "content": {"role": "model", "parts": [{"text": answer.text}]},
        "finishReason": stop,
    }
    return {"candidates": [candidate], "modelVersion": model} | _counted(
        answer, "usageMetadata", usage
    )


_SHAPES = {
    "/chat/completions": _chat,
    "/responses": _responses,
    "/messages": _messages,
    ":generateContent": _gemini,
}
