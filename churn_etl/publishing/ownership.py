"""Tells what churn-etl wrote from what someone else has added to an output, or edited in it.

The manifest and the journal keep **fingerprints** for each output. A single file has the hash of
its content. A table has `name/size/checksum` for each of its part files, where the checksum is
empty if the file was too costly to read. Older manifests have only the **write id**, which the
engine puts in the names of all the files of one write. A file that matches no fingerprint is
**foreign**.

**The lab** is the Telco application of Google's Dataproc lab. churn-etl takes its place, and so may
replace its outputs.
"""

import hashlib
import re
import zlib
from collections.abc import Collection, Iterator, Sequence

from churn_etl.engine.storage import Entry, Storage, local_path

# The two ways in which engines name a table's data files: "part-" and a number, or 16 letters and
# digits and then a number. `_WRITE_ID` picks the write id out of either.
_PART = re.compile(r"part-\d+[\w.-]*|[A-Za-z\d]{16}_\d+\.[\w.]+")
_WRITE_ID = re.compile(
    r"(?:part-\d+-(?:tid-\d+-)?([\da-f-]{36})[\dc.-]*|([A-Za-z\d]{16})_\d+)\.[a-z\d.]+"
)
# What committers and file browsers leave in a folder.
_LITTER = re.compile(
    r"_SUCCESS|_(committed|started)_\w+|\..*\.crc|.*_\$folder\$|\.DS_Store|Thumbs\.db"
)
# No manifest lists what the lab's own application wrote, which the same command must replace.
_LAB_TABLE = re.compile(r"churn_utils\.etl\.\w+|(cube|rollup)-\d+\.parquet")
# How the lab's summary.json, encodings.json and report.txt begin.
_LAB_FILE_STARTS = (
    b'{"schema": {"type": "struct", "fields": [{"name": "customerID", ',
    b'{"categorical": {"gender": [',
    b"Completed analytics pipeline (version 0.",
)
# A table that no manifest lists keeps its fingerprints in this file, which readers pass over.
_OWN_RECORD = "_churn-etl-fingerprints"

# A checksum needs the file on the driver. So in an object store, only CSV and JSON tables of at
# most 16 MiB and 16 files get checksums.
_MOST_REMOTE_BYTES, _MOST_REMOTE_FILES = 16 << 20, 16
_BYTES_AT_ONCE = 4 << 20


def is_lab_table(entry: Entry) -> bool:
    """Whether the folder has the name of a table that the lab's application writes too."""
    return entry.is_folder and bool(_LAB_TABLE.fullmatch(entry.name))


def starts_like_lab_file(storage: Storage, path: str) -> bool:
    """Whether the lab's application could have written this file."""
    return storage.read(path, 100).startswith(_LAB_FILE_STARTS)


def lab_has_replaced(storage: Storage, table: Entry, fingerprints: Collection[str] | None) -> bool:
    """Whether one of the lab's tables now holds only files that churn-etl did not write."""
    if not (fingerprints and is_lab_table(table)):
        return False
    ours = {fingerprint.partition("/")[0] for fingerprint in fingerprints}
    files = [*_files_below(storage, table.path)]
    return bool(files) and not any({file.name, _write_id(file)} & ours for file in files)


def file_fingerprint(content: bytes) -> str:
    """Returns the fingerprint of a single file, such as the page."""
    return hashlib.sha256(content).hexdigest()[:32]


def table_fingerprints(storage: Storage, path: str) -> list[str]:
    """Returns a fingerprint for each file of the table."""
    files = [*_files_below(storage, path)]
    reads_content = _is_cheap_to_read(files)
    return sorted(
        f"{file.name}/{file.size}/{_checksum(storage, file) if reads_content else ''}"
        for file in files
    )


def record_fingerprints_inside(storage: Storage, path: str) -> None:
    """Stores a table's fingerprints in its own folder, for a table that no manifest will list."""
    storage.write(f"{path}/{_OWN_RECORD}", "\n".join(table_fingerprints(storage, path)).encode())


def fingerprints_inside(storage: Storage, path: str) -> list[str] | None:
    """Returns what `record_fingerprints_inside` stored, or None if the table has no such record."""
    record = storage.read_if_present(f"{path}/{_OWN_RECORD}")
    return record.decode(errors="replace").splitlines() if record else None


def is_foreign_file(storage: Storage, file: Entry, fingerprints: Collection[str] | None) -> bool:
    """Whether someone else wrote or edited the file.

    `fingerprints` is empty if nothing lists the file, and None if what lists it kept none.
    """
    if file.is_folder or fingerprints is None:
        return file.is_folder
    return (
        not fingerprints or file_fingerprint(storage.read(file.path, file.size)) not in fingerprints
    )


def foreign_in_table(
    storage: Storage, table: Entry, fingerprints: Collection[str] | None
) -> list[str]:
    """Returns the paths of the table's files that someone else has added or edited.

    If nothing lists the table, and it is not one of the lab's, the result is the table's own path.
    `fingerprints` is empty if nothing lists the table, and None if what lists it kept none.
    """
    if not table.is_folder:
        return [table.path]
    is_listed = fingerprints is None or bool(fingerprints)
    if is_listed and table.name.endswith(".delta") and storage.exists(f"{table.path}/_delta_log"):
        # Replacing a Delta table deletes no file, so nothing can be lost. And other programs add
        # files to it in the normal course, as OPTIMIZE does.
        return []
    files, known = [*_files_below(storage, table.path)], {*(fingerprints or ())}
    # By file name, the known [size, checksum] pairs. One name can have several, since each folder
    # of a partitioned table repeats it.
    versions: dict[str, list[list[str]]] = {}
    for name, *version in (each.split("/") for each in known if "/" in each):
        versions.setdefault(name, []).append(version)

    def is_ours(file: Entry) -> bool:
        """Whether the file matches a fingerprint, or else has a name that shows who wrote it.

        In one of the lab's tables, or one that is listed without fingerprints, any name of an
        engine's data file will do. Otherwise the name must hold a known write id.
        """
        if file.name in versions:
            checksums = {own for size, own in versions[file.name] if size == str(file.size)}
            return bool(checksums) and ("" in checksums or _checksum(storage, file) in checksums)
        if fingerprints is None or is_lab_table(table):
            return bool(_PART.fullmatch(file.name))
        return _write_id(file) in known

    foreign = [file.path for file in files if not is_ours(file)]
    return [table.path] if foreign and not (is_listed or is_lab_table(table)) else foreign


def _is_cheap_to_read(files: Sequence[Entry]) -> bool:
    """Returns whether the files are worth a checksum: all local, or a few small text files."""
    return all(local_path(file.path) for file in files) or (
        len(files) <= _MOST_REMOTE_FILES
        and sum(file.size for file in files) <= _MOST_REMOTE_BYTES
        and all(file.name.endswith((".csv", ".json")) for file in files)
    )


def _checksum(storage: Storage, file: Entry) -> str:
    """Returns the CRC-32 of the file's content, in hexadecimal."""
    # A CRC is enough to notice an edit, and it is several times as fast as a secure hash.
    checksum = 0
    for offset in range(0, file.size, _BYTES_AT_ONCE):
        checksum = zlib.crc32(storage.read(file.path, _BYTES_AT_ONCE, offset), checksum)
    return f"{checksum:08x}"


def _write_id(file: Entry) -> str:
    """Returns the write id in the file's name, or the whole name if it has none."""
    match = _WRITE_ID.fullmatch(file.name)
    return (match[1] or match[2]) if match else file.name


def _files_below(storage: Storage, folder: str) -> Iterator[Entry]:
    """Yields the files at any depth in the folder, without markers such as _SUCCESS."""
    for entry in storage.children(folder):
        if entry.is_folder:
            yield from _files_below(storage, entry.path)
        elif not _LITTER.fullmatch(entry.name) and entry.name != _OWN_RECORD:
            yield entry
