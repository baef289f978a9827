"""Builds paths from prefixes, and refuses outputs that would overlap an input or each other.

A prefix is what the user gives, as in `--output-prefix out/`. A qualified path is a full URI, such
as file:/data/x or s3a://bucket/x.
"""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import combinations, product

from churn_etl.engine.files import local_path
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError, UsageError


def under(prefix: str, name: str) -> str:
    """Returns the path of a name under a prefix: out/x for out, but out/june-x for out/june-.

    A prefix that ends in - or _ is the start of the file's name. Any other prefix is a folder.
    """
    return prefix + name if prefix.endswith(("-", "_", "/")) else f"{prefix or '.'}/{name}"


def resolve(storage: Storage, prefix: str, name: str) -> str:
    """Returns the qualified URI of a name under a prefix."""
    return storage.qualify(under(prefix, name))


def parent(path: str) -> str:
    """Returns the folder that holds a qualified path. The parent of file:/x is file:/."""
    folder = path.rpartition("/")[0]
    return f"{folder}/" if folder.endswith(":") else folder


def child(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def shown(path: str) -> str:
    """Returns the path as a message shows it: a local one without its `file:`."""
    return local_path(path) or path


def refuse_overlaps(outputs: Sequence[str], inputs: Iterable[str]) -> None:
    """Raises if an output equals, contains or lies inside an input or another output.

    The caller must pass qualified paths. An input may be a pattern, such as file:/data/*.csv.
    Symbolic links on this machine are followed.
    """
    spellings = {output: _spellings(output) for output in outputs}
    for source in inputs:
        read = {each for path in (source, *_links_in(source)) for each in _spellings(path)}
        for output in outputs:
            if _overlap(spellings[output], read, _matches):
                raise ChurnError(
                    f"The output {shown(output)} overlaps the input {shown(source)}.\n"
                    "Choose another output prefix or name."
                )
    for first, second in combinations(outputs, 2):
        if _overlap(spellings[first], spellings[second], str.__eq__):
            raise UsageError(
                f"The outputs {shown(first)} and {shown(second)} overlap. Give them other names."
            )


def _overlap(ones: set[str], others: set[str], same: Callable[[str, str], bool]) -> bool:
    """Whether a path in one set equals, or is a folder above, a path in the other set.

    The paths are compared name by name, as far as the shorter one goes. `same` gets a name from
    `ones` and a name from `others`, and says whether they match.
    """
    return any(all(map(same, a.split("/"), b.split("/"))) for a, b in product(ones, others))


def _matches(name: str, pattern: str) -> bool:
    """Whether a file's name equals a Hadoop pattern as plain text, or fits it as a pattern."""
    return name == pattern or any(fnmatchcase(name, each) for each in _alternatives(pattern))


def _alternatives(pattern: str) -> list[str]:
    """Returns a Hadoop pattern as patterns for fnmatch: a.{csv,json} gives a.csv and a.json."""
    pieces = re.split(r"{([^{}]*)}", pattern.replace("[^", "[!"))
    choices = (piece.split(",") if at % 2 else [piece] for at, piece in enumerate(pieces))
    return [*map("".join, product(*choices))]


def _spellings(path: str) -> set[str]:
    """Returns the forms in which a qualified path is compared with others.

    A local path is given as it is and with its links resolved. A remote one loses any
    user:password@, and s3a: and s3n: become s3:.
    """
    if local := local_path(path):
        folder, name = os.path.split(local)
        found = {local, os.path.join(os.path.realpath(folder), name), os.path.realpath(local)}
    else:
        found = {re.sub(r"^s3[an]:", "s3:", re.sub(r"://[^/@:]*:[^/@]*@", "://", path))}
    return {each.rstrip("/") for each in found}


def _links_in(source: str) -> Iterator[str]:
    """Yields a local path or pattern, all that it matches, and every symbolic link below those.

    Each is a file: URI. A remote path yields nothing.
    """
    if not (local := local_path(source)):
        return
    # A * or [ in the folder's name may be a plain character or part of the pattern, so try both.
    patterns = (os.path.join(glob.escape(os.path.dirname(local)), base_name(local)), local)
    matched = {path for p in patterns for each in _alternatives(p) for path in glob.glob(each)}
    for top in {local, *matched}:
        yield f"file:{top}"
        for folder, folders, files in os.walk(top, followlinks=True):
            below = (os.path.join(folder, name) for name in folders + files)
            yield from (f"file:{path}" for path in below if os.path.islink(path))
