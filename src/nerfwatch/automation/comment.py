"""One comment on a pull request for each gate, through GitHub's REST API."""

import os
from collections.abc import Sequence
from itertools import count

import httpx2

from nerfwatch.automation.pull_request import PullRequest
from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash

_AUTHOR = "github-actions[bot]"
_PAGE = 100
_LONGEST = 60_000  # GitHub takes 65,536 characters.
_CUT = "\n\nThe rest is in the job's summary.\n"


def keep_comment(
    request: PullRequest, token: str, gate: Sequence[str], summary: str, footer: str
) -> None:
    """Write the comment of this `gate`, or bring it up to date."""
    marker = f"<!-- nerfwatch {content_hash(gate)[:16]} -->\n"
    if len(summary) > _LONGEST:
        summary = summary[:_LONGEST].rpartition("\n")[0] + _CUT
    comment = {"body": f"{marker}{summary}\n{footer}\n"}
    issues = f"{os.environ['GITHUB_API_URL']}/repos/{request.repository}/issues"
    thread = f"{issues}/{request.number}/comments"
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    try:
        with httpx2.Client(headers=headers, timeout=30) as client:
            if own := _find(client, thread, marker):
                client.patch(f"{issues}/comments/{own}", json=comment).raise_for_status()
            else:
                client.post(thread, json=comment).raise_for_status()
    except httpx2.HTTPStatusError as error:
        status = error.response.status_code
        said = f"GitHub answered {status}."
        if status in (403, 404):
            said += " The job needs pull-requests: write, which a fork's job never has."
        raise NerfwatchError(said) from None
    except httpx2.HTTPError as error:
        raise NerfwatchError(f"GitHub could not be reached: {type(error).__name__}.") from None


def _find(client: httpx2.Client, thread: str, marker: str) -> int | None:
    for page in count(1):
        reply = client.get(thread, params={"per_page": _PAGE, "page": page})
        comments = reply.raise_for_status().json()
        for each in comments:
            # Anyone can copy the marker, and could then edit the verdict.
            if (each["user"] or {}).get("login") == _AUTHOR and each["body"].startswith(marker):
                return int(each["id"])
        if len(comments) < _PAGE:
            break
    return None
