"""The only module that touches the JVM gateway: Hadoop's file systems and Spark's start-up."""

import os
from functools import cached_property
from typing import Any, NamedTuple, cast

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.sql import DataFrame, SparkSession

from churn_etl.errors import ChurnError


class Entry(NamedTuple):
    path: str
    size: int
    is_folder: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def local_path(path: str) -> str | None:
    """The operating system's name for a qualified path, if it has one."""
    return path.removeprefix("file:") if path.startswith("file:") and os.name == "posix" else None


def submitted_settings(log_level: str) -> dict[str, str]:
    """Starts the JVM, quietens it before Spark starts, and returns what the user passed."""
    SparkContext._ensure_initialized()
    jvm = cast(Any, SparkContext._jvm)
    # Spark installs its logging defaults at first use, which would undo the level.
    getattr(getattr(jvm.org.apache.spark, "SparkContext$"), "MODULE$").log()
    log4j = jvm.org.apache.logging.log4j
    log4j.core.config.Configurator.setRootLevel(log4j.Level.toLevel(log_level))
    return dict(SparkConf().getAll())


def java_causes(error: BaseException) -> list[str]:
    """The chain of JVM exceptions behind a failed call, outermost first."""
    cause = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    causes: list[str] = []
    while cause is not None and len(causes) < 20:
        causes.append(cause.toString())
        cause = cause.getCause()
    return causes


def drop_checkpoint(frame: DataFrame) -> None:
    """Frees what `localCheckpoint` returned, which `unpersist` does not."""
    frame._jdf.queryExecution().logical().rdd().unpersist(False)


class Storage:
    """Files on any file system that Hadoop knows. Paths are qualified URIs, unescaped."""

    def __init__(self, spark: SparkSession) -> None:
        self._jvm = cast(Any, spark._jvm)
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()
        self._path = self._jvm.org.apache.hadoop.fs.Path

    def _locate(self, path: str) -> tuple[Any, Any]:
        located = self._path(path)
        return located.getFileSystem(self._conf), located

    def qualify(self, path: str) -> str:
        files, located = self._locate(path)
        return str(files.makeQualified(located).toString())

    def entry(self, path: str) -> Entry | None:
        if local := local_path(path):
            found = os.path.exists(local)
            return Entry(path, os.path.getsize(local), os.path.isdir(local)) if found else None
        files, located = self._locate(path)
        if not files.exists(located):
            return None
        status = files.getFileStatus(located)
        return Entry(path, status.getLen(), status.isDirectory())

    def exists(self, path: str) -> bool:
        return self.entry(path) is not None

    def children(self, folder: str) -> list[Entry]:
        """In the order of their names; none if the folder is absent."""
        parent = folder.rstrip("/")
        # The gateway costs several round trips a file, and inputs have hundreds.
        if local := local_path(folder):
            return sorted(_local_children(local, parent))
        files, located = self._locate(folder)
        if not files.exists(located):
            return []
        return sorted(
            Entry(f"{parent}/{status.getPath().getName()}", status.getLen(), status.isDirectory())
            for status in files.listStatus(located)
        )

    def read(self, path: str, size: int, offset: int = 0) -> bytes:
        """Up to `size` bytes."""
        if local := local_path(path):
            with open(local, "rb") as file:
                file.seek(offset)
                return file.read(size)
        files, located = self._locate(path)
        stream = files.open(located)
        try:
            stream.seek(offset)
            io = self._jvm.org.apache.commons.io
            return bytes(io.IOUtils.toByteArray(io.input.BoundedInputStream(stream, size)))
        finally:
            stream.close()

    def read_if_present(self, path: str) -> bytes | None:
        """A small file that another run may be replacing or removing."""
        try:
            entry = self.entry(path)
            return self.read(path, entry.size) if entry and not entry.is_folder else None
        except (OSError, Py4JJavaError):
            return None

    def write(self, path: str, content: bytes) -> None:
        files, located = self._locate(path)
        if local_path(path) and "getRawFileSystem" in dir(files):
            # A checksum file beside it would make any later edit look like corruption.
            files = files.getRawFileSystem()
        stream = files.create(located, True)
        try:
            stream.write(bytearray(content))
        finally:
            stream.close()

    def move(self, source: str, destination: str) -> None:
        """The destination must not exist."""
        files, located = self._locate(source)
        if not files.rename(located, self._path(destination)):
            raise ChurnError(f"Could not move {source} to {destination}. Check the permissions.")

    def delete(self, path: str) -> None:
        files, located = self._locate(path)
        if local := local_path(path):
            if os.path.islink(local):
                # Only the link is ours to replace, not what it points to.
                return os.unlink(local)
            if not os.path.exists(local):
                return None
        if not files.delete(located, True) and files.exists(located):
            raise ChurnError(f"Could not delete {path}. Check the permissions.")
        return None

    def time_zone(self) -> str:
        """The JVM's own, whatever the session's."""
        java = self._jvm.java
        # The zone's class is private, and Spark 3.3's gateway cannot call its methods on Java 17.
        return str(java.util.Objects.toString(java.time.ZoneId.systemDefault()))

    @cached_property
    def _parquet(self) -> tuple[Any, Any]:
        parquet = self._jvm.org.apache.parquet
        everything = parquet.format.converter.ParquetMetadataConverter.NO_FILTER
        return parquet.hadoop.ParquetFileReader.readFooter, everything

    def _parquet_footer(self, path: str) -> Any:
        read_footer, everything = self._parquet
        return read_footer(self._conf, self._path(path), everything)

    def parquet_schema(self, path: str) -> str:
        return str(self._parquet_footer(path).getFileMetaData().getSchema().toString())

    def parquet_rows(self, path: str) -> int:
        blocks = self._parquet_footer(path).getBlocks()
        return sum(blocks.get(index).getRowCount() for index in range(blocks.size()))


def _local_children(local: str, parent: str) -> list[Entry]:
    try:
        names = os.listdir(local)
    except (FileNotFoundError, NotADirectoryError):
        return []
    children = []
    for name in names:
        child = os.path.join(local, name)
        try:
            size = os.path.getsize(child)
        except FileNotFoundError:
            if not os.path.islink(child):
                continue
            size = 1  # A broken link: whoever reads it will say so.
        children.append(Entry(f"{parent}/{name}", size, os.path.isdir(child)))
    return children
