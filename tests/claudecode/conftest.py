from claudecode.fixtures import claude_home, cli_copies, each_cli, messages_api, newest_cli  # noqa: F401
