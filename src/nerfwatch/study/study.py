"""A study's folder. Any other folder acts as a study with nothing configured."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from nerfwatch.errors import NerfwatchError
from nerfwatch.ledger import Ledger
from nerfwatch.providers import Arm, list_price
from nerfwatch.questions import Question, parse_columns, read_questions, with_graders
from nerfwatch.sampling import utc_now
from nerfwatch.study.config import CONFIG, Config, WatchTable, read_config, validated
from nerfwatch.tables.source import read_text


@dataclass(frozen=True)
class Study:
    root: Path
    config: Config
    ledger: Ledger

    @classmethod
    def open(cls, root: Path = Path()) -> Self:
        if (root / CONFIG).exists():
            return cls(root, read_config(root / CONFIG), Ledger(root))
        return cls(root, Config(), Ledger(root / ".nerfwatch"))

    @property
    def watch(self) -> WatchTable:
        if self.config.watch is None:
            raise NerfwatchError(
                f"This folder has no {CONFIG} with a [watch] table. Go to a study's folder, or "
                "make one with: nerfwatch init DIR --watch MODEL"
            )
        return self.config.watch

    def but(self, **settings: object) -> Self:
        """The same study, with these in place of its own settings."""
        return replace(self, config=self.config.model_copy(update=settings))

    def arm(self, name: str, price: tuple[float, float] | None = None) -> Arm:
        """The study's arm, or else the model, of that name. `price` is for one that has none."""
        price = price or self.config.price
        arm = self._own_arm(name) if name in self.config.arms else validated(Arm, {"model": name})
        if price and arm.price is None and list_price(arm, utc_now()) is None:
            return arm.model_copy(update={"price": price})
        return arm

    def _own_arm(self, name: str) -> Arm:
        settings = dict(self.config.arms[name])
        for text in ("prompt", "system"):
            if file := settings.pop(f"{text}_file"):
                if settings[text] is not None:
                    raise NerfwatchError(
                        f"{CONFIG}: [arms.{name}] has both {text} and {text}_file. Keep one."
                    )
                settings[text] = read_prompt(self.root / file)
        return Arm(**settings)

    def judge(self) -> Arm | None:
        return self.arm(self.config.judge) if self.config.judge else None

    def questions(self, arms: Iterable[Arm] | None = None, keyless: bool = False) -> list[Question]:
        """As `arms` are asked them, or else the watched ones. `keyless` ones need no answers."""
        if arms is None:
            arms = map(self.arm, self.config.watch.everyone if self.config.watch else ())
        if self.config.questions is None:
            raise NerfwatchError(
                f"There are no questions. Pass --questions FILE, or set questions in {CONFIG}."
            )
        columns = parse_columns(self.config.columns) if self.config.columns else None
        path = self.root / self.config.questions
        if path.parent == self.ledger.private:
            require_private(path)
        templates = [arm.prompt for arm in arms]
        grader = self.config.grader
        found = read_questions(
            path, columns=columns, keyless=keyless, templates=templates, grader=grader
        )
        return with_graders(found, grader)

    def ungraded_questions(self, arms: Iterable[Arm]) -> list[Question]:
        """With or without answers, whatever grader was named."""
        return self.but(grader="none").questions(arms, keyless=True)


def require_private(path: Path) -> Path:
    if not path.exists():
        raise NerfwatchError(
            f"{path} is missing. It is private, so git does not carry it: copy it from where the "
            "study was made."
        )
    return path


def read_prompt(path: Path) -> str:
    """A prompt file's text, the same whatever an editor or git did to its line ends."""
    return re.sub(r"\r\n?", "\n", read_text(path)).rstrip()
