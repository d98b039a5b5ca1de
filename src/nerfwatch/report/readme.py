"""The block that is ours in a study's README. Outside it, the file keeps every byte."""

import re

from nerfwatch.errors import NerfwatchError

README = "README.md"
BEGIN, END = b"<!-- nerfwatch:begin -->", b"<!-- nerfwatch:end -->"


def with_block(readme: bytes, block: str) -> bytes:
    newline = b"\r\n" if b"\r\n" in readme else b"\n"
    new = b"\n".join([BEGIN, block.encode(), END]).replace(b"\n", newline)
    if marks := _marks(readme):
        return readme[: marks[0].start()] + new + readme[marks[1].end() :]
    gap = newline * (1 if readme.endswith(b"\n") else 2) if readme else b""
    return readme + gap + new + newline


def block_of(readme: bytes) -> bytes:
    marks = _marks(readme)
    return readme[marks[0].end() : marks[1].start()] if marks else b""


def _marks(readme: bytes) -> list[re.Match[bytes]]:
    marks = list(re.finditer(rb"(?m)(?:^|(?<=\xef\xbb\xbf))(%b|%b)(?=\s*$)" % (BEGIN, END), readme))
    if marks and [mark[1] for mark in marks] != [BEGIN, END]:
        raise NerfwatchError(
            f"{README} must have the line {BEGIN.decode()} once, and {END.decode()} once after it. "
            "Put them back, or remove both."
        )
    return marks
