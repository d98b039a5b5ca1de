"""Who pays for a call. The CLI is handed one credential, and so cannot choose another."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from nerfwatch.errors import Cause, NerfwatchError
from nerfwatch.providers.arm import Arm
from nerfwatch.providers.claudecode import isolation
from nerfwatch.providers.claudecode.binary import Binary, find, output_of
from nerfwatch.providers.secrets import required_key

KEY = "ANTHROPIC_API_KEY"
TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"


@dataclass(frozen=True)
class Access:
    route: Literal["subscription", "api-key"]
    folder: Path  # The CLI's configuration folder. Only the login's own holds a credential.
    credential: Mapping[str, str] = field(repr=False)
    renewal: str  # What to do when the credential is turned down.

    @property
    def key_source(self) -> str:
        """What the CLI reports as `apiKeySource` when it pays by this route."""
        return KEY if self.route == "api-key" else "none"


def access_for(arm: Arm, binary: Binary) -> Access:
    if arm.route == "api-key":
        name = arm.api_key_env or KEY
        key = required_key(arm, name)
        return Access("api-key", isolation.own_folder("key"), {KEY: key}, f"Check {name}")
    if arm.api_key_env:
        raise NerfwatchError(
            f'{arm.model} has api_key_env but runs on the subscription. Set route = "api-key" '
            "to pay with the key, or remove api_key_env."
        )
    if token := os.environ.get(TOKEN, "").strip():
        renewal = f"Put a new token from `claude setup-token` in {TOKEN}"
        return Access("subscription", isolation.own_folder("token"), {TOKEN: token}, renewal)
    if not _logged_in(binary):
        raise NerfwatchError(
            f"{arm.model} needs its own Claude login. Run `nerfwatch claude login`, or set "
            f'{TOKEN}. To pay with an API key instead, set route = "api-key".',
            Cause.LOGIN,
        )
    return Access("subscription", isolation.own_folder("login"), {}, "Run `nerfwatch claude login`")


def login() -> None:
    """Run the CLI's own sign-in on this terminal, and keep the result in nerfwatch's folder."""
    binary = find(None)
    with isolation.scratch_folder() as scratch:
        variables = isolation.environment(scratch) | _login_variables()
        variables |= isolation.inherited(isolation.DESKTOP + isolation.NETWORK)
        command = [str(binary.path), "auth", "login", "--claudeai"]
        failed = subprocess.run(command, env=variables, cwd=scratch).returncode
    if failed or not _logged_in(binary):
        raise NerfwatchError(
            "The login did not finish. Run `nerfwatch claude login` again in a terminal, with an "
            f"account that has a plan, or put a token from `claude setup-token` in {TOKEN}."
        )


def _login_variables() -> dict[str, str]:
    return {"CLAUDE_CONFIG_DIR": str(isolation.own_folder("login"))}


def _logged_in(binary: Binary) -> bool:
    variables = _login_variables() | isolation.inherited(isolation.NETWORK)
    status = output_of(binary.path, "auth", "status", variables=variables)
    return re.search(r'"authMethod":\s*"claude\.ai"', status) is not None
