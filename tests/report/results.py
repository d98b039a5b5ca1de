"""Result files for the reports' tests."""

import polars as pl

HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    "[link](http://example.invalid) **bold** | `code` @someone",
    "\x1b[31mred\x1b[0m",
    "=cmd()",
]


def write_comparison(passes, items=None, path="results.csv"):
    """`passes` gives each arm's count of right answers. The first arm has a repeat."""
    items = items or [f"q{i:02}" for i in range(40)]
    runs = [(next(iter(passes)), 2), *((arm, 1) for arm in passes)]
    rows = [
        {"item": item, "arm": arm, "run": run, "correct": i < passes[arm]}
        | {"answer": f"raw answer {i} {i < passes[arm]}", "cost": 0.001, "latency": 1.5}
        for arm, run in runs
        for i, item in enumerate(items)
    ]
    pl.DataFrame(rows).write_csv(path)
    return path
