from schedule.fixtures import inbox, remote, schedulers, watched  # noqa: F401
