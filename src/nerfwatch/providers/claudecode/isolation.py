"""The folders and the environment that keep the CLI apart from the user's everyday setup."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from nerfwatch.errors import NerfwatchError

# Most are not in `claude --help`, and a version that does not know one ignores it.
SWITCHES = {
    "TZ": "UTC",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_AUTO_COMPACT": "1",
    # A cache write costs more than plain input, and the next question cannot use it.
    "DISABLE_PROMPT_CACHING": "1",
    "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CURRENT_DATE": "1",
    "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO": "1",
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_REFUSAL_RETRY": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
}
NETWORK = (
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
    *("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "CLAUDE_CODE_CERT_STORE"),
    *("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"),
)
# What a browser needs to open as the user's own.
DESKTOP = (
    *("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "BROWSER", "TERM", "DISPLAY"),
    *("WAYLAND_DISPLAY", "XAUTHORITY", "XDG_CURRENT_DESKTOP", "XDG_RUNTIME_DIR"),
    *("DBUS_SESSION_BUS_ADDRESS", "WSL_DISTRO_NAME", "WSL_INTEROP"),
)
_SYSTEM = (
    *("PATH", "PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PROGRAMFILES"),
    "CLAUDE_CODE_GIT_BASH_PATH",
)
# On macOS a login is in the keychain, under a name made from the configuration folder.
_KEYCHAIN = ("HOME", "USER") if sys.platform == "darwin" else ()


def own_folder(name: str) -> Path:
    """A folder of nerfwatch's own, which only this user can read."""
    folder = platformdirs.user_data_path("nerfwatch", appauthor=False) / "claude" / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise NerfwatchError(
            f"Cannot create {folder}: {error.strerror}. Make that place writable."
        ) from None
    return folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="nerfwatch-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def inherited(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def environment(scratch: Path) -> dict[str, str]:
    """An environment with no credential or proxy, whose home is `scratch`."""
    places = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP")
    own = dict.fromkeys((*places, "CLAUDE_CONFIG_DIR"), str(scratch))
    return own | inherited(_SYSTEM + _KEYCHAIN) | SWITCHES
