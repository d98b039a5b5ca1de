"""A study: its configuration, lock, pre-registration and deviations."""
