"""What a provider's exception means: stop the run, try again, or count an error."""

from collections.abc import Iterator
from contextlib import suppress

from nerfwatch.errors import RunStopped
from nerfwatch.providers.provider import CallFailed, Chat

_FATAL = {
    401: "did not accept the API key. Check the key",
    402: "wants payment. Add credit to the account",
    403: "denied access. Check that the key may use this model",
    404: "was not found. Check the model's name and the endpoint",
}
_TRANSIENT = {408, 409, 425, 429}
# A gateway gave up waiting, and the model may well have finished behind it.
_TIMED_OUT = {408, 504, 524}
_NEVER_SENT = {"ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol"}
_DETAIL_CHARACTERS = 300


def classify(error: Exception, model: str, chat: Chat) -> CallFailed | RunStopped:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    detail = _detail(error, chat)
    # An error inside a stream comes with the stream's own status, 200.
    if not isinstance(status, int) or status < 400:
        if any(type(cause).__name__ in _NEVER_SENT for cause in _causes(error)):
            return CallFailed("no connection", retry=True, billed=False, detail=detail)
        return CallFailed("broken reply", retry=True, billed=True, detail=detail)
    if getattr(error, "code", None) == "insufficient_quota":
        status = 402
    if status in _FATAL:
        return RunStopped(f"{model} {_FATAL[status]}, then run this again. HTTP {status}: {detail}")
    response = getattr(error, "response", None)
    mid_stream = getattr(response, "status_code", None) == 200
    return CallFailed(
        f"HTTP {status}",
        retry=status in _TRANSIENT or status >= 500,
        billed=status in _TIMED_OUT or mid_stream,
        retry_after=_retry_after(response),
        detail=detail,
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _retry_after(response: object) -> float | None:
    with suppress(AttributeError, KeyError, ValueError):
        return max(0.0, float(response.headers["retry-after"]))  # type: ignore[attr-defined]
    return None


def _detail(error: Exception, chat: Chat) -> str:
    """The server's own words, less any question that it echoes: CI logs are often public."""
    text = str(getattr(error, "message", None) or error) or type(error).__name__
    for _, content in chat:
        for line in content.splitlines():
            if len(line) > 10 and (start := text.find(line[:40])) >= 0:
                text = text[:start] + "[question]"
    # Cut between words, so that no part of an echoed key escapes being recognised and hidden.
    words = " ".join(text.split())
    return (
        words if len(words) <= _DETAIL_CHARACTERS else words[:_DETAIL_CHARACTERS].rpartition(" ")[0]
    )
