"""Models as Claude Code serves them, on a subscription or an API key."""

from nerfwatch.providers.claudecode.access import login
from nerfwatch.providers.claudecode.binary import install
from nerfwatch.providers.claudecode.model import ClaudeCode, pin

__all__ = ["ClaudeCode", "install", "login", "pin"]
