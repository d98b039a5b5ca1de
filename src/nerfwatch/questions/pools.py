"""Public pools of questions, downloaded on demand and held to a hash."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from types import MappingProxyType
from typing import Any

from nerfwatch.errors import NerfwatchError
from nerfwatch.files import content_hash
from nerfwatch.grading.maths import rational
from nerfwatch.questions.pool_files import PublicFile, check_copy, download
from nerfwatch.questions.question import Question
from nerfwatch.tables import as_text, read_table

MMLU_PRO_QUESTIONS = 2_000

Row = dict[str, Any]


@dataclass(frozen=True)
class Source:
    """One file of a pool, the columns that it must have, and what a row becomes."""

    file: PublicFile
    columns: tuple[str, ...]
    question: Callable[[Row], Question | None]


def _gpqa(row: Row) -> Question:
    name = f"gpqa-{row['Record ID']}"
    options = [as_text(row[column]).strip() for column in _GPQA_OPTIONS]
    # The file always has the right option first.
    order = sorted(range(len(options)), key=lambda index: content_hash([name, index]))
    return Question(
        id=name,
        prompt=row["Question"].strip(),
        target=ascii_uppercase[order.index(0)],
        choices=tuple(options[index] for index in order),
        family="gpqa-diamond",
        grader="choice",
        protected=True,
    )


def _mmlu_pro(row: Row) -> Question:
    # Options keep their published order, since some say "both A and B" or "all of the above".
    choices = tuple(row["options"])
    return Question(
        id=f"mmlu-pro-{row['question_id']}",
        prompt=row["question"].strip(),
        target=ascii_uppercase[: len(choices)][int(row["answer_index"])],
        choices=choices,
        family="mmlu-pro",
        grader="choice",
    )


def _competition_problem(competition: str, family: str, row: Row) -> Question:
    return Question(
        id=f"{competition.replace('_', '-')}-{int(row['problem_idx']):02}",
        prompt=row["problem"].strip(),
        target=as_text(row["answer"]).strip(),
        family=family,
        grader="math",
    )


def _matharena(row: Row) -> Question | None:
    competition = row["competition"].rpartition("/")[2]
    # AIME is a pool of its own, and only a rational key leaves no doubt about what equals it.
    if competition.startswith("aime") or rational(as_text(row["answer"])) is None:
        return None
    return _competition_problem(competition, "matharena", row)


def _aime(year: int) -> Source:
    return Source(
        PublicFile(f"aime_{year}.parquet", f"MathArena/aime_{year}", _TRAIN),
        _PROBLEM_COLUMNS,
        lambda row: _competition_problem(f"aime_{year}", "aime", row),
    )


_GPQA_OPTIONS = ("Correct Answer", "Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3")
_PROBLEM_COLUMNS = ("problem_idx", "problem", "answer")
_TRAIN = "data/train-00000-of-00001.parquet"
_GPQA = PublicFile(
    "gpqa_diamond.csv",
    "https://openaipublic.blob.core.windows.net/simple-evals/gpqa_diamond.csv",
    sha256="41d1213cd7a4998605a26c2798500652572007161b3a92817ba46b35befcd305",
)
_MMLU_PRO = PublicFile(
    "mmlu_pro.parquet",
    "TIGER-Lab/MMLU-Pro",
    "data/test-00000-of-00001.parquet",
    revision="b189ec765aa7ed75c8acfea42df31fdae71f97be",
    sha256="0e24a191921c2f453518a537a8b2117bd137e7714d4ef1565e9ba06c1ecb9ad8",
)
_MATHARENA = PublicFile("final_answer_comps.parquet", "MathArena/final_answer_comps", _TRAIN)

POOLS: dict[str, tuple[Source, ...]] = {
    "gpqa-diamond": (Source(_GPQA, ("Record ID", "Question", *_GPQA_OPTIONS), _gpqa),),
    "mmlu-pro": (
        Source(_MMLU_PRO, ("question_id", "question", "options", "answer_index"), _mmlu_pro),
    ),
    "aime": (_aime(2025), _aime(2026)),
    "matharena": (Source(_MATHARENA, (*_PROBLEM_COLUMNS, "competition"), _matharena),),
}


def load_pool(
    name: str, *, pins: Mapping[str, str] = MappingProxyType({}), local: Path | None = None
) -> tuple[list[Question], dict[str, str]]:
    """A pool's questions, and the pins that give the same questions when passed back.

    `local` is a copy to read instead: the file, or a folder that holds the pool's files.
    """
    if name not in POOLS:
        raise NerfwatchError(f'There is no pool "{name}". Use one of: {", ".join(POOLS)}.')
    questions: list[Question] = []
    found: dict[str, str] = {}
    for source in POOLS[name]:
        file = source.file
        if local is None:
            path, found[file.name] = download(file, pins.get(file.name))
        else:
            path = local / file.name if local.is_dir() or len(POOLS[name]) > 1 else local
            found[file.name] = check_copy(path, pins.get(file.name))
        questions += _questions(source, path)
    if name == "mmlu-pro":
        questions.sort(key=lambda question: content_hash(question.id))
        del questions[MMLU_PRO_QUESTIONS:]
    return questions, found


def _questions(source: Source, path: Path) -> Iterator[Question]:
    table = read_table(path, lambda names: source.columns[0] in names)
    if missing := [column for column in source.columns if column not in table.columns]:
        raise NerfwatchError(
            f'{path}: there is no column "{missing[0]}". Use the file from {source.file.location}.'
        )
    for index, row in enumerate(table.records()):
        try:
            if not all(as_text(row.get(column)).strip() for column in source.columns):
                raise ValueError
            question = source.question(row)
        except (ValueError, TypeError, IndexError, AttributeError):
            # The row is not quoted: its text may be protected.
            raise NerfwatchError(
                f"{table.where(index)}: a value is missing or of the wrong kind. "
                f"Use the file from {source.file.location}."
            ) from None
        if question:
            yield question
