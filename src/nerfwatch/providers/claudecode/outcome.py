"""What a call came to: a reply, a failure to try again, or a reason to stop the run."""

import re
from datetime import UTC, datetime

from nerfwatch.errors import Cause, RunStopped
from nerfwatch.providers.claudecode.call import Command
from nerfwatch.providers.claudecode.transcript import Transcript
from nerfwatch.providers.provider import CallFailed, http_failure
from nerfwatch.records import Failure, Reply

_STOP_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "model_context_window_exceeded": "max_tokens",
}
_NEVER_SENT = re.compile(r"ECONNREFUSED|ConnectionRefused|ENOTFOUND|EAI_AGAIN")


def reply_of(transcript: Transcript, command: Command, context: str) -> Reply:
    if transcript.stop_reason is None:
        raise _failure(transcript, command)
    stop = _STOP_REASONS.get(transcript.stop_reason, transcript.stop_reason)
    text = "\n".join(transcript.texts)
    others = [model for model in transcript.models if not _same_model(command.model, model)]
    rejection = None
    if others:
        rejection = "another model"
    elif transcript.resent:
        rejection = "hidden retry"
    # The CLI would also carry on after a cut-off, but that is an outcome in its own right.
    elif stop not in ("max_tokens", "refusal") and (
        transcript.extra_turn or stop != "stop" or not text.strip()
    ):
        rejection = "several turns"
    served = next(iter(others or transcript.models), None)
    return Reply(text, stop, served, transcript.usage, rejection, context, transcript.meters)


def overage(transcript: Transcript) -> str | None:
    """Why no more calls may be made, if this one was charged on top of the plan."""
    if not transcript.limits.get("isUsingOverage"):
        return None
    return (
        "The Claude plan is used up, and calls are now charged as extra usage, so the run has "
        f"stopped. Run this {_again(transcript)}."
    )


def _same_model(asked: str, served: str) -> bool:
    """Whether `served` is `asked`, or the dated id for which `asked` is short."""
    asked = asked.partition("[")[0]  # As in "[1m]", which selects a context window.
    stem = re.sub(r"-(0|latest)$", "", asked)
    return served == asked or re.fullmatch(rf"{re.escape(stem)}-\d{{8}}", served) is not None


def _failure(transcript: Transcript, command: Command) -> CallFailed | RunStopped:
    """In our words only: the server's may quote the question or the account."""
    result = transcript.result
    status = result.get("api_error_status")
    if fatal := _fatal(transcript, command, status):
        cause, advice = fatal
        return RunStopped(f"claudecode/{command.model}: {advice}.", cause)
    if transcript.started:
        return CallFailed(Failure.BROKEN_REPLY, billed=True)
    if result.get("terminal_reason") in ("prompt_too_long", "blocking_limit"):
        return CallFailed(Failure.PROMPT_TOO_LONG, billed=False)
    if isinstance(status, int):
        return http_failure(status)
    if _NEVER_SENT.search(str(result.get("result"))):
        return CallFailed(Failure.NO_CONNECTION, billed=False)
    return CallFailed(Failure.BROKEN_REPLY, "" if result else "CLI crashed", billed=True)


def _fatal(
    transcript: Transcript, command: Command, status: int | None
) -> tuple[Cause, str] | None:
    error, limits = transcript.error, transcript.limits
    # An ordinary HTTP 429 is "rejected" too, but names no limit of the plan.
    if status == 429 and limits.get("status") == "rejected" and limits.get("rateLimitType"):
        return Cause.METERS, f"the plan's usage limit is reached. Run this {_again(transcript)}"
    if status == 402 or error == "billing_error":
        return Cause.CREDIT, "the account is out of credit. Add some, then run this again"
    if status == 403:
        return Cause.ACCESS, "access was denied. Check that the account may use this model"
    if status == 401 or error == "authentication_failed":
        advice = f"has expired or is not valid. {command.access.renewal}, then run this again"
        if command.access.route == "api-key":
            return Cause.KEY, f"the API key {advice}"
        return Cause.LOGIN, f"the login {advice}"
    if status == 404 or error == "model_not_found":
        return Cause.NO_SUCH_MODEL, "the account has no such model. Check its name"
    return None


def _again(transcript: Transcript) -> str:
    if resets_at := transcript.limits.get("resetsAt"):
        return f"again after {datetime.fromtimestamp(resets_at, UTC):%Y-%m-%d %H:%M} UTC"
    return "again when the limit has reset"
