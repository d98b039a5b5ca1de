"""The one runner: concurrency, retries, budget and resume."""
