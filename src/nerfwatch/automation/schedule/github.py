"""A GitHub Actions workflow, which runs from a fresh clone of a repository that may be public."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from nerfwatch.automation.encrypted import KEY, PANEL
from nerfwatch.automation.environment import names_a_file
from nerfwatch.automation.repository import Repository
from nerfwatch.automation.schedule.job import Change, minute_of
from nerfwatch.automation.schedule.source import requirement
from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash, write_file
from nerfwatch.ledger import Ledger
from nerfwatch.providers import Arm

_HEADING = "# Written by `nerfwatch schedule --with github`, which overwrites it.\n"
# The releases that the tests ran on: pyproject.toml's date. Any later one could alter a study.
TESTED_UNTIL = "2027-01-02T10:00:00Z"
UV_VERSION = "0.14.0"
# In UTC. A quarter of the day falls due at each of the first four, and the others catch up.
HOURS = (0, 6, 12, 18, 20, 22)
_WHEN_SCHEDULED = "${{ github.event.schedule }}"  # Started by hand, it finishes the day at once.
_RUNNER, _CHECKOUT, _DEPLOY = "ubuntu-24.04", "actions/checkout@v6.0.2", "actions/deploy-pages"
_REPLIES = "nerfwatch-replies.enc"
_INSTALL = f"""\
uv venv --quiet --no-config "$RUNNER_TEMP/own"
uv pip install --quiet --no-config --python "$RUNNER_TEMP/own" \\
  --exclude-newer {TESTED_UNTIL} "$PACKAGE"{{more}}
echo "$RUNNER_TEMP/own/bin" >> "$GITHUB_PATH"
"""
_EMAIL = "41898282+github-actions[bot]@users.noreply.github.com"
_AUTHOR = {
    "GIT_AUTHOR_NAME": "nerfwatch",
    "GIT_AUTHOR_EMAIL": _EMAIL,
    "GIT_COMMITTER_NAME": "nerfwatch",
    "GIT_COMMITTER_EMAIL": _EMAIL,
}


@dataclass(frozen=True)
class Workflow:
    top: Path
    folder: str  # The study's, from the top.

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        top = Repository(ledger).top().resolve()
        return cls(top, ledger.home.resolve().relative_to(top).as_posix())

    @property
    def name(self) -> str:
        """Each study in a repository has its own workflow and its own key."""
        return "nerfwatch" if self.folder == "." else f"nerfwatch-{content_hash(self.folder)[:6]}"

    @property
    def key_secret(self) -> str:
        return KEY.replace("NERFWATCH", self.name.upper().replace("-", "_"))

    @property
    def path(self) -> Path:
        return self.top / ".github" / "workflows" / f"{self.name}.yml"

    def installation(
        self, arms: Sequence[Arm], secrets: Sequence[str], source: str | None, site: str | None
    ) -> Change:
        """`site` is a folder of the study to deploy to GitHub Pages."""
        extras = "alerts,demo" if any(arm.provider == "demo" for arm in arms) else "alerts"
        package = requirement(source, self.top, extras)
        versions = sorted({arm.cli_version for arm in arms if arm.cli_version})
        for text in (self.folder, package, *versions):
            if re.search(r"\$\{\{|[\x00-\x1f]", text):
                raise NerfwatchError(f"GitHub would not take {text!r} as text. Rename it.")
        for name in secrets:
            if name.upper().startswith("GITHUB_"):
                raise NerfwatchError(f"GitHub allows no secret named {name}. Use another name.")
        document = self._document(self._steps(package, versions, secrets))
        if site:
            document["jobs"]["deploy"] = self._deployment(site)
        text = _HEADING + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=1000)
        return Change(f"Write {self.path}:", lambda: write_file(self.path, text), text)

    def removal(self) -> Change | None:
        def remove() -> None:
            self.path.unlink()
            (self.top / self.folder / PANEL).unlink(missing_ok=True)

        return Change(f"Delete {self.path} and {PANEL}.", remove) if self.path.exists() else None

    def _document(self, steps: list[dict[str, Any]]) -> dict[str, Any]:
        cron = f"{minute_of(self.top.name + self.folder)} {','.join(map(str, HOURS))} * * *"
        return {
            "name": self.name,
            "on": {"schedule": [{"cron": cron}], "workflow_dispatch": {}},
            "permissions": {"contents": "write"},
            "concurrency": {"group": self.name, "cancel-in-progress": False},
            "jobs": {"run": {"runs-on": _RUNNER, "env": _AUTHOR, "steps": steps}},
        }

    def _deployment(self, site: str) -> dict[str, Any]:
        """A job of its own with a fresh clone: it has no secret, and only what was pushed."""
        for other in self.path.parent.glob("*.y*ml"):
            if other != self.path and _DEPLOY.encode() in other.read_bytes():
                raise NerfwatchError(
                    f"{other.name} already deploys this repository's one Pages site. Have it copy "
                    f"the study's {site}/, and leave out --pages."
                )
        path = Path(self.folder, site).as_posix()
        return {
            "needs": "run",
            # A run that failed has a site to show too: one that says that it has stopped.
            "if": "${{ !cancelled() }}",
            "runs-on": _RUNNER,
            "permissions": {"contents": "read", "pages": "write", "id-token": "write"},
            "environment": {"name": "github-pages", "url": "${{ steps.deploy.outputs.page_url }}"},
            "steps": [
                {"uses": _CHECKOUT, "with": {"ref": "${{ github.ref }}"}},
                {"uses": "actions/upload-pages-artifact@v5.0.0", "with": {"path": path}},
                {"id": "deploy", "uses": f"{_DEPLOY}@v5.0.0"},
            ],
        }

    def _steps(
        self, package: str, versions: Sequence[str], secrets: Sequence[str]
    ) -> list[dict[str, Any]]:
        more = " azure-identity" if "AZURE_CLIENT_SECRET" in secrets else ""
        key = {KEY: _secret(self.key_secret)}
        # By default, a job that waited its turn gets the commit from before the other's results.
        head = {"ref": "${{ github.ref }}", "fetch-depth": 0}
        return [
            {"uses": _CHECKOUT, "with": head},
            {
                "uses": "astral-sh/setup-uv@v7.6.0",
                "with": {
                    "version": UV_VERSION,
                    "python-version": "3.13",
                    "enable-cache": True,
                    "prune-cache": False,
                    "cache-dependency-glob": self.path.relative_to(self.top).as_posix(),
                },
            },
            {
                "name": "Install nerfwatch",
                "env": {"PACKAGE": package},
                "run": _INSTALL.format(more=more),
            },
            *(
                {
                    "name": "Install the pinned Claude Code",
                    "env": {"VERSION": version},
                    "run": 'nerfwatch claude install "$VERSION"',
                }
                for version in versions
            ),
            *(
                {
                    "name": f"Write the file that {name} names",
                    "env": {"CONTENT": _secret(name)},
                    "run": f'umask 077 && printf %s "$CONTENT" > "$RUNNER_TEMP/{name}"',
                }
                for name in filter(names_a_file, secrets)
            ),
            {
                "name": "Ask today's panel",
                # A job is ended after six hours, and the steps below still need their time.
                "timeout-minutes": 300,
                "working-directory": self.folder,
                "env": key | _variables(secrets) | {"SCHEDULED": _WHEN_SCHEDULED},
                # With exec, a cancellation reaches nerfwatch and not just the shell.
                "run": "exec nerfwatch run --push ${SCHEDULED:+--scheduled}",
            },
            {
                "name": "Save what was bought, even if the run was killed",
                "if": "always()",
                "working-directory": self.folder,
                "env": dict(key),
                "run": f'nerfwatch salvage "$RUNNER_TEMP/{_REPLIES}"',
            },
            {
                "name": "Keep the encrypted replies",
                "if": "always()",
                "uses": "actions/upload-artifact@v7.0.1",
                "with": {
                    "name": "replies-${{ github.run_id }}-${{ github.run_attempt }}",
                    "path": "${{ runner.temp }}/" + _REPLIES,
                    "if-no-files-found": "ignore",
                },
            },
        ]


def _variables(secrets: Sequence[str]) -> dict[str, str]:
    return {
        name: "${{ runner.temp }}/" + name if names_a_file(name) else _secret(name)
        for name in secrets
    }


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


class _Dumper(yaml.SafeDumper):
    """Writes a script as a block, for people to read."""


_Dumper.add_representer(str, _represent_text)


def _secret(name: str) -> str:
    return "${{ secrets." + name + " }}"
