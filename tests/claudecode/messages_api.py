"""A loopback mock of the streaming Messages API, scripted one request at a time."""

import asyncio
import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web


@dataclass(frozen=True)
class Answer:
    """A streamed reply. Blocks are (kind, text), where kind is "text", "thinking" or "tool_use"."""

    blocks: tuple = (("text", "42"),)
    stop_reason: str = "end_turn"
    stop_details: dict | None = None
    model: str | None = None  # The one that was asked for, unless given.
    headers: dict = field(default_factory=dict)
    output_tokens: int = 7
    # After this many events, the stream does what `fault` says: "cut", "close", "error" or "hang".
    fault_after: int | None = None
    fault: str = "cut"

    def events(self, model):
        usage = {
            "input_tokens": 20,
            "cache_read_input_tokens": 5,
            "cache_creation_input_tokens": 3,
            "output_tokens": 1,
        }
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
        message |= {"model": self.model or model, "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": message}
        for index, (kind, text) in enumerate(self.blocks):
            start, delta = {kind: ""}, {"type": f"{kind}_delta", kind: text}
            if kind == "thinking":
                start["signature"] = "signed"
            if kind == "tool_use":
                start = {"id": "toolu_1", "name": "Read", "input": {}}
                delta = {"type": "input_json_delta", "partial_json": text}
            block = {"type": kind} | start
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": self.stop_reason, "stop_details": self.stop_details},
            "usage": {"output_tokens": self.output_tokens},
        }
        yield {"type": "message_stop"}


@dataclass(frozen=True)
class Failure:
    status: int
    kind: str = "api_error"
    message: str = "server text"
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    headers: dict  # Names in lower case.
    body: dict

    @property
    def texts(self):
        """Each piece of text that the model would read."""
        contents = [self.body.get("system", [])] + [m["content"] for m in self.body["messages"]]
        return [
            text
            for content in contents
            for text in (
                [content] if isinstance(content, str) else [b.get("text") for b in content]
            )
            if text is not None
        ]


def says(text, **details):
    return Answer(blocks=(("text", text),), **details)


def plan_headers(five_hour=0.42, seven_day=0.1, resets_at=None, **more):
    """The headers in which a subscription's meters arrive."""
    resets_at = resets_at or int(time.time()) + 3600  # The CLI drops a reset that is far off.
    values = {
        "status": "allowed",
        "representative-claim": "five_hour",
        "reset": resets_at,
        "5h-utilization": five_hour,
        "5h-reset": resets_at,
        "7d-utilization": seven_day,
        "7d-reset": resets_at + 86_400,
    } | {name.replace("_", "-"): value for name, value in more.items()}
    return {f"anthropic-ratelimit-unified-{name}": str(value) for name, value in values.items()}


class MessagesApi:
    """Serves what is in `script`, in order, and then whatever `respond` returns."""

    def __init__(self):
        self.script: list[Answer | Failure] = []
        self.respond: Callable[[Request], Answer | Failure] = lambda request: Answer()
        self.requests: list[Request] = []
        self.hanging = threading.Event()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/messages", self._serve)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _serve(self, http):
        request = Request({k.lower(): v for k, v in http.headers.items()}, await http.json())
        self.requests.append(request)
        reply = self.script.pop(0) if self.script else self.respond(request)
        if isinstance(reply, Failure):
            body = {"type": "error", "error": {"type": reply.kind, "message": reply.message}}
            return web.json_response(body, status=reply.status, headers=reply.headers)
        stream = web.StreamResponse(headers={"content-type": "text/event-stream"} | reply.headers)
        await stream.prepare(http)
        for event in list(reply.events(request.body["model"]))[: reply.fault_after]:
            await _send(stream, event)
        if reply.fault_after is not None:
            await self._spoil(http, stream, reply.fault)
        return stream

    async def _spoil(self, http, stream, fault):
        if fault == "cut":
            await asyncio.sleep(0.2)  # Or the client may drop what it has not yet read.
            http.transport.abort()
        elif fault == "error":
            await _send(stream, {"type": "error", "error": {"type": "api_error", "message": "x"}})
        elif fault == "hang":
            self.hanging.set()
            await asyncio.Event().wait()


async def _send(stream, event):
    await stream.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
