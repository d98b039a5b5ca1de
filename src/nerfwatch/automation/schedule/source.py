"""Where a workflow installs nerfwatch from. Never its bare name: anyone could register that."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path

from nerfwatch.errors import NerfwatchError
from nerfwatch.providers import url_secrets

_ADVICE = (
    "Pass --source with a public git URL, such as https://github.com/OWNER/nerfwatch@COMMIT, or "
    "with the path of a wheel or a copy that is inside the study's repository."
)


def requirement(source: str | None, top: Path, extras: str) -> str:
    """What to hand the installer in `top`, the root of the repository."""
    source = source or _installed_from()
    if re.fullmatch(r"(git\+)?https://\S+", source):
        if url_secrets(source):
            raise NerfwatchError(f"The source's URL holds a credential. {_ADVICE}")
        if source.endswith((".whl", ".zip", ".tar.gz")):
            return f"nerfwatch[{extras}] @ {source}"
        if "@" not in source or source.endswith(("@main", "@master")):
            raise NerfwatchError(
                "--source names no commit, so nerfwatch could change during the study. End the URL "
                "with @COMMIT or @TAG."
            )
        return f"nerfwatch[{extras}] @ git+{source.removeprefix('git+')}"
    path = Path(source).resolve()
    installable = path.is_file() or (path / "pyproject.toml").exists()
    if not (installable and path.is_relative_to(top)):
        raise NerfwatchError(f"A workflow could not install nerfwatch from there. {_ADVICE}")
    return f"./{path.relative_to(top).as_posix()}[{extras}]"


def _installed_from() -> str:
    origin = json.loads(distribution("nerfwatch").read_text("direct_url.json") or "{}")
    url = str(origin.get("url", ""))
    if not url.startswith("https://"):
        raise NerfwatchError(f"This nerfwatch was not installed from a public URL. {_ADVICE}")
    return f"git+{url}@{origin['vcs_info']['commit_id']}" if "vcs_info" in origin else url
