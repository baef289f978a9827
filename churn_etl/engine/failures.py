"""Turns a failure inside Spark or the storage into a few plain lines."""

import re
from urllib.parse import unquote

from churn_etl.engine.paths import shown
from churn_etl.errors import ChurnError, StorageError
from churn_etl.limits import MAX_COLUMNS, MAX_FIELD_CHARACTERS

# The environment variable that limits Sail's memory, in bytes.
MEMORY_SETTING = "SAIL_RUNTIME__MEMORY_POOL__GREEDY__MAX_SIZE"

_SAIL_IS_FULL = re.compile("Resources exhausted|Not enough memory to continue|total memory pool")
_FILE_BEING_READ = re.compile(r"(?:reading file|in file|footer for file):? (\w+:/.*?)\.(?:\s|$)")
# A path, or a word in quotes such as a column's name. These are the user's, and prove nothing.
_USERS_WORDS = re.compile(r"""(?<![\w<])/[^\s:]*|(["'`])\w+\1""")
_STORAGE_IS_FULL = "No space left|File too large|[Qq]uota ?[Ee]xceeded"
_NO_ACCESS = "Permission denied|AccessDenied|Read-only file|Mkdirs failed|Not a directory"
# Signs that a file is corrupt or cut short. They are an exception's class or a decoder's own
# phrase, and no single word such as "corrupt", which a path in any message could contain.
_DAMAGE = re.compile(
    r"^[\w.]*(?:EOF|Decoding|Checksum|Zip|DataFormat|Zstd|MalformedInput|FileFormat)\w*Exception"
    r"|^[\w.]*\b(?:parquet|orc|snappy)\.[\w.$]*(?:Exception|Error)\b"
    r"|Parquet error:|Parquet argument error|is not a Parquet file|Malformed ORC file"
    r"|can not read class org\.apache\.parquet|could not (?:read page|decompress)"
    r"|FAILED_TO_UNCOMPRESS|not a gzip file|incorrect (?:header|data) check"
    r"|invalid (?:block|distance|stored|code|lit)"
    r"|gzip stream|[Uu]nexpected end of (?:input )?stream|crc error|Decompression error",
    re.MULTILINE,
)
# Pairs of a regular expression for an error's text, and the advice for it. The first match wins.
_REMEDIES = (
    (
        "Length of parsed input|maxCharsPerColumn|field larger than",
        f"A field is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters."
        " Look for a quote that is never closed.",
    ),
    (
        rf"limit of \d+ columns|OutOfBoundsException: (Index )?{MAX_COLUMNS}\b",
        f"A line has more than the limit of {MAX_COLUMNS:,} fields. Check its line ends.",
    ),
    (_STORAGE_IS_FULL, "The storage is full. Free some space and run again."),
    (
        rf"{_NO_ACCESS}|Operation not permitted|403\W+Forbidden|ParentNotDirectoryException",
        "Check that the folder can be made and that this user may read and write there.",
    ),
    (
        "No FileSystem for scheme|ClassNotFoundException.*FileSystem",
        "Give Spark the connector for this kind of URI, for example with --packages.",
    ),
    (
        "OutOfMemory(Error|Exception)",
        "Give Spark more memory, or raise spark.sql.shuffle.partitions.",
    ),
    (
        "ChecksumException",
        "The file changed after it was written. If you edited it, delete its hidden .crc file.",
    ),
    (
        "JAVA_GATEWAY_EXITED|Java gateway",
        "Java did not start, and says why above. Check JAVA_HOME, and the options in"
        " JAVA_TOOL_OPTIONS and PYSPARK_SUBMIT_ARGS.",
    ),
)
# The words of the operating system, of Hadoop and of the object stores' clients.
_STORAGE_FAILED = re.compile(
    f"{_STORAGE_IS_FULL}|{_NO_ACCESS}|ACCESS_DENIED|Input/output error|Stale file handle|timed out"
    "|Connection (?:refused|reset)|UnknownHost|NETWORK_CONNECTION|SlowDown|SLOW_DOWN"
    "|Service Unavailable|SERVICE_UNAVAILABLE"
)
_STACK_FRAME = re.compile(r"\n\tat .*")
_MAX_CAUSE_CHARACTERS = 400


def root_cause(error: BaseException) -> str:
    """Returns the first line of the innermost cause, without the Java package of its class.

    Later lines are left out, because they may quote a file's contents.
    """
    cause = (_causes(error) or [""])[-1].strip().partition("\n")[0]
    return re.sub(r"^(?:[a-z]\w*\.)+", "", cause)[:_MAX_CAUSE_CHARACTERS]


def remedy_for(error: BaseException) -> str | None:
    """Returns what the user can do about a well-known failure, or None for any other."""
    said = _own_words(error)
    return next((text for sign, text in _REMEDIES if re.search(sign, said)), None)


def is_damage(error: BaseException) -> bool:
    """Whether the error says that a file is corrupt or cut short, and could not be decoded."""
    return bool(_DAMAGE.search(_own_words(error)))


def is_storage_failure(error: BaseException) -> bool:
    """Whether a disk, a store or a database failed, in this error or in one that caused it."""
    if isinstance(error, StorageError):
        return True
    # Our own messages are not searched, because they quote the user's data.
    if not isinstance(error, ChurnError) and _STORAGE_FAILED.search(_own_words(error)):
        return True
    return bool(error.__cause__ and is_storage_failure(error.__cause__))


def explain(error: BaseException) -> str:
    """Returns the message that a command prints for any error: its cause, then a remedy."""
    if isinstance(error, ChurnError):
        return str(error)
    everything, remedy = "\n".join(_causes(error)), remedy_for(error)
    if _SAIL_IS_FULL.search(everything):
        return (
            "Sail has reached its limit of memory, in a step that cannot spill to disk.\n"
            f"Pass --engine spark, or set {MEMORY_SETTING} to more bytes."
        )
    if file := _FILE_BEING_READ.search(everything):
        path = re.sub("^file:/+", "file:/", unquote(file[1]))
        return unreadable_file(path, root_cause(error), remedy)
    return f"{root_cause(error)}\n{remedy or 'Run again with --log-level DEBUG for the details.'}"


def unreadable_file(path: str, cause: str, remedy: str | None = None) -> str:
    """Returns the message for a file that cannot be read. The default remedy is to replace it."""
    return (
        f"Cannot read {shown(path)}: {cause}\n"
        f"{remedy or 'The file is corrupt, cut short or of another kind. Replace or remove it.'}"
    )


def _own_words(error: BaseException) -> str:
    """Returns the text of all the error's causes, without the paths and names that they quote."""
    return _USERS_WORDS.sub("", "\n".join(_causes(error)))


def _causes(error: BaseException) -> list[str]:
    """Returns the text of each exception in the engine's chain of causes, outermost first.

    With classic Spark the chain is read from the JVM. Any other error gives its own text, split at
    each "Caused by:". Python's `__cause__` is not followed.
    """
    # py4j keeps the Java exception as `java_exception`, and PySpark's own errors as `_origin`.
    cause = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    causes: list[str] = []
    try:
        while cause is not None and len(causes) < 20:
            causes.append(cause.toString())
            cause = cause.getCause()
    except Exception:
        return ["Spark's JVM has stopped. It may have been killed because memory ran out."]
    # A Connect server sends its chain as text.
    text = _STACK_FRAME.sub("", f"{type(error).__name__}: {error}")
    return causes or text.split("\nCaused by: ")
