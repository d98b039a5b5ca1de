"""Windows-1252, in which Excel saves a plain CSV in the West. Nearly any bytes decode as it."""

import re

import chardet

_LATIN_CODE_PAGES = ("cp1250", "cp1252", "cp1254", "cp1257")
# Western text has an accent or two within a word, where other alphabets come out as runs of them.
_ACCENTED = "[À-ÏÑ-ÖØ-Üß-ïñ-öø-üŒœ]"
_MARKS = "[\xa0¡¿«»‹›‘’‚“”„–—…•·€£¥¢§©®™°ºªµ±×÷²³¼½¾‰´]"
_WESTERN = re.compile(
    rf"(?![ì³¿](?<=[A-Za-z].)[a-z])(?:(?<=[A-Za-z]){_ACCENTED}{{1,3}}|{_ACCENTED}{{1,2}}(?=[A-Za-z])"
    rf"|\b[àáèéåÀÈÉ]\b|{_MARKS})"
)
_IN_A_WORD = re.compile(rb"[A-Za-z][\x80-\xff]|[\x80-\xff][A-Za-z]")


def is_western(data: bytes) -> bool:
    """Whether Windows-1252 gives the right letters, and not those of Czech or Russian, say."""
    if not _WESTERN.sub("", data.decode("cp1252", errors="replace")).isascii():
        return False
    # Among many lines of plain English, chardet would overlook the few that tell.
    telling = b"\n".join(filter(_IN_A_WORD.search, data.splitlines()))
    if not telling:
        return True
    found = chardet.detect(telling, include_encodings=_LATIN_CODE_PAGES, compat_names=False)
    encoding = found["encoding"] or "utf-8"
    return telling.decode(encoding, errors="replace") == telling.decode("cp1252")
