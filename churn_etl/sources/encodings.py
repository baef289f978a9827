"""The one place where an encoding is guessed: for the five tables and a Telco file, unflagged."""

import codecs
from collections.abc import Callable
from typing import TypeVar

from churn_etl.errors import ChurnError

# From a file's first bytes to its encoding.
EncodingOf = Callable[[bytes], str]
T = TypeVar("T")


class Undecodable(ChurnError):
    """Some text is not in the encoding that it was read in."""


def guess(start: bytes, if_ascii: str = "utf-8") -> str:
    first = start[:2000]
    if first.count(0) > len(first) / 4:
        return "utf-16le" if first[1::2].count(0) > first[::2].count(0) else "utf-16be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "windows-1252"
    return if_ascii if start.isascii() else "utf-8"


def guessing(read: Callable[[EncodingOf], T]) -> T:
    """A start in ASCII says nothing, so the guess may prove wrong further on."""
    try:
        return read(guess)
    except Undecodable:
        return read(lambda start: guess(start, "windows-1252"))
