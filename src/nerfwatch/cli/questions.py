"""`questions show`, `hash` and `generate`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nerfwatch.cli import options as o
from nerfwatch.cli.options import option
from nerfwatch.cli.output import show, show_json, show_table
from nerfwatch.errors import NerfwatchError

if TYPE_CHECKING:
    from nerfwatch.questions import Question

app = typer.Typer(help="Look at a question file, or generate one.")
File = Annotated[
    Path, typer.Argument(help="A CSV, TSV, JSON, JSON Lines, YAML, XLSX or Parquet file.")
]
_PREVIEW = 60
_ALWAYS_SHOWN = ["id", "prompt", "target", "choices"]


def _read(file: Path, columns: str | None, grader: str | None = None) -> list["Question"]:
    from nerfwatch.questions import parse_columns, read_questions

    return read_questions(file, columns=parse_columns(columns) if columns else None, grader=grader)


def _with_its_passage(question: "Question") -> "Question":
    from nerfwatch.questions import render

    bare = replace(question, choices=(), grader=None, checks=(), follow=())
    return replace(question, prompt=render(bare)[-1].content)


def _filled_fields(question: "Question") -> dict[str, object]:
    return {name: v for name, v in asdict(question).items() if v or name in _ALWAYS_SHOWN}


def _key(question: "Question") -> str:
    checks = (f"{c.grader.removeprefix('promptfoo/')}: {c.target or ''}" for c in question.checks)
    return "; ".join(checks) or ("" if question.target is None else str(question.target))


@app.command("show")
def show_questions(
    file: File, columns: o.Columns = None, grader: o.Grader = None, as_json: o.AsJson = False
) -> None:
    """Show how nerfwatch reads a question file. This calls no model."""
    questions = [_with_its_passage(question) for question in _read(file, columns, grader)]
    if as_json:
        show_json([_filled_fields(question) for question in questions])
        return
    show_table(
        _ALWAYS_SHOWN,
        ([q.id, q.prompt[:_PREVIEW], _key(q)[:_PREVIEW], len(q.choices) or ""] for q in questions),
    )


@app.command("hash")
def hash_questions(file: File, columns: o.Columns = None) -> None:
    """Print the SHA-256 of the questions. The file's format does not change it."""
    from nerfwatch.questions import questions_hash

    show(questions_hash(_read(file, columns)))


@app.command()
def generate(
    kind: Annotated[str, typer.Argument(help="What to generate. The one kind is receipts.")],
    n: Annotated[int, typer.Option(help="How many questions.", min=1, max=100_000)] = 40,
    seed: Annotated[int, typer.Option(help="The same seed gives the same questions.")] = 0,
    out: Annotated[
        Path | None, option("A .jsonl or .csv file to write. Without it, they are printed.", "FILE")
    ] = None,
) -> None:
    """Make up questions, with their answers, to try a model on."""
    from nerfwatch.questions import generate_receipts, write_questions
    from nerfwatch.questions.files import as_json_lines

    if kind != "receipts":
        raise NerfwatchError(f'There is no generator "{kind}". Use receipts.')
    questions = generate_receipts(n, seed)
    if out:
        write_questions(out, questions)
        show(f"Wrote {n} questions to {out}.")
        return
    typer.echo(as_json_lines(questions).encode(), nl=False)
