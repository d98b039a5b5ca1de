"""The replies of servers that follow a protocol loosely. Inspect would fail on these, and so lose
a paid answer, or would pass a failure on as the model's answer."""

from typing import Any

# How OpenRouter, vLLM, DeepSeek and Google say that the server gave up, and not the model.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource", "OTHER")


def mend(body: dict[str, Any]) -> None:
    """Fill in what Inspect requires. Token counts of 0 stand for counts that are not known."""
    if isinstance(body.get("choices"), list):
        for choice in body["choices"]:
            message = choice.get("message") or {}
            if isinstance(parts := message.get("content"), list):
                message["content"] = "".join(p["text"] for p in parts if p.get("type") == "text")
        _mend_usage(body, "prompt_tokens", "completion_tokens")
    elif "output" in body or "content" in body:
        _mend_usage(body, "input_tokens", "output_tokens")
    else:
        return
    body["model"] = body.get("model") or ""


def _mend_usage(body: dict[str, Any], *counts: str) -> None:
    usage = body.get("usage") or {}
    if not all(isinstance(usage.get(name), int | float) for name in counts):
        usage = dict.fromkeys(counts, 0)
    body["usage"] = usage | {"total_tokens": usage.get("total_tokens") or 0}


def error_in(body: dict[str, Any]) -> dict[str, Any] | None:
    """The failure that a body reports, whatever its HTTP status, as a `message` and any `code`."""
    choice = (body.get("choices") or body.get("candidates") or [{}])[0]
    if error := body.get("error") or choice.get("error"):
        return error if isinstance(error, dict) else {"message": error}
    if (finish := choice.get("finish_reason") or choice.get("finishReason")) in _BROKEN_OFF:
        return {"message": f'The server broke it off, with the finish reason "{finish}".'}
    if body.get("status") in ("failed", "cancelled", "queued", "in_progress"):
        return {"message": f"Its status is {body['status']}."}
    if not (choice or body.keys() & {"output", "content", "promptFeedback"}):
        return {"message": "It holds no answer."}
    return None
