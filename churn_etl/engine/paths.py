"""Prefixes, and which paths may not meet."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import combinations

from churn_etl.engine.files import local_path
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError, UsageError


def under(prefix: str, name: str) -> str:
    """A prefix that ends in - or _ is text put before the name; any other is a folder."""
    return prefix + name if prefix.endswith(("-", "_", "/")) else f"{prefix or '.'}/{name}"


def resolve(storage: Storage, prefix: str, name: str) -> str:
    return storage.qualify(under(prefix, name))


def parent(path: str) -> str:
    folder = path.rpartition("/")[0]
    return f"{folder}/" if folder.endswith(":") else folder


def child(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def shown(path: str) -> str:
    return local_path(path) or path


def overlap(first: str, second: str) -> bool:
    """Whether one path equals or holds the other."""
    one, other = (_canonical(path).rstrip("/") + "/" for path in (first, second))
    return one.startswith(other) or other.startswith(one)


def _canonical(path: str) -> str:
    local = local_path(path)
    return os.path.realpath(local) if local else re.sub(r"://[^/@:]*:[^/@]*@", "://", path)


def refuse_overlaps(outputs: Sequence[str], inputs: Iterable[str]) -> None:
    for source in inputs:
        for output in outputs:
            if overlap(output, source):
                raise ChurnError(
                    f"The output {shown(output)} overlaps the input {shown(source)}.\n"
                    "Choose another output prefix or name."
                )
    for first, second in combinations(outputs, 2):
        if overlap(first, second):
            raise UsageError(
                f"The outputs {shown(first)} and {shown(second)} overlap. Give them other names."
            )
