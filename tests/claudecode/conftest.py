from claudecode.fixtures import claude_home, cli, cli_copies, messages_api, newest_cli  # noqa: F401
