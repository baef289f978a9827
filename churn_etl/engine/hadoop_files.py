"""Any file system that Hadoop knows, through the JVM's gateway."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, cast

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from churn_etl.engine.files import (
    Entry,
    ParquetField,
    ParquetFooter,
    local_path,
    nested_field,
    parquet_field,
)


class HadoopFiles:
    """Implements `files.Files` with Hadoop's FileSystem and Java's Parquet library.

    Every method but `qualify` takes a full URI. Each call of a Java method is a round trip to the
    JVM.
    """

    def __init__(self, spark: SparkSession) -> None:
        self._jvm = cast(Any, spark._jvm)
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()
        self._path = self._jvm.org.apache.hadoop.fs.Path
        self._known_fields: dict[str, tuple[ParquetField, ...]] = {}

    def _locate(self, path: str) -> tuple[Any, Any]:
        """Returns Hadoop's FileSystem for a URI, and the URI as a Hadoop Path."""
        located = self._path(path)
        return located.getFileSystem(self._conf), located

    def qualify(self, path: str) -> str:
        """Returns a user's path as a full URI. A bare path is on Hadoop's default file system."""
        files, located = self._locate(path)
        return str(files.makeQualified(located).toString())

    def entry(self, path: str) -> Entry | None:
        """Returns the file or folder at the path, or None if there is none."""
        files, located = self._locate(path)
        with suppress(FileNotFoundError), _absence_in_python():
            status = files.getFileStatus(located)
            return Entry(path, status.getLen(), status.isDirectory())
        return None

    def children(self, folder: str) -> list[Entry]:
        """Returns a folder's entries, unsorted, or none if the folder is absent."""
        files, located = self._locate(folder)
        with suppress(FileNotFoundError), _absence_in_python():
            return [
                Entry(f"{folder.rstrip('/')}/{s.getPath().getName()}", s.getLen(), s.isDirectory())
                for s in files.listStatus(located)
            ]
        return []

    def read(self, path: str, size: int, offset: int) -> bytes:
        """Returns up to `size` bytes of a file, from `offset` on."""
        files, located = self._locate(path)
        with _absence_in_python():
            stream = files.open(located)
            try:
                stream.seek(offset)
                io = self._jvm.org.apache.commons.io
                return bytes(io.IOUtils.toByteArray(io.input.BoundedInputStream(stream, size)))
            finally:
                stream.close()

    def write(self, path: str, content: bytes) -> None:
        """Creates or replaces a file, and makes its folder if need be."""
        files, located = self._locate(path)
        if local_path(path) and "getRawFileSystem" in dir(files):
            # The raw file system writes no .crc file. With one, Hadoop would take any later edit of
            # the file for corruption.
            files = files.getRawFileSystem()
        stream = files.create(located, True)
        try:
            stream.write(bytearray(content))
        finally:
            stream.close()

    def move(self, source: str, destination: str) -> bool:
        files, located = self._locate(source)
        return bool(files.rename(located, self._path(destination)))

    def delete(self, path: str) -> bool:
        """Deletes a file or a whole folder, and returns whether it is now absent."""
        files, located = self._locate(path)
        return bool(files.delete(located, True) or not files.exists(located))

    @cached_property
    def _parquet(self) -> tuple[Any, Any]:
        """Returns Java's readFooter, and the argument that makes it read a whole footer.

        They are cached, because each look-up in the JVM is a round trip.
        """
        parquet = self._jvm.org.apache.parquet
        everything = parquet.format.converter.ParquetMetadataConverter.NO_FILTER
        return parquet.hadoop.ParquetFileReader.readFooter, everything

    def _footer(self, path: str) -> Any:
        read_footer, everything = self._parquet
        return read_footer(self._conf, self._path(path), everything)

    def parquet_fields(self, path: str) -> tuple[ParquetField, ...]:
        """Returns a Parquet file's top-level columns, with the types that Spark gives them."""
        schema = self._footer(path).getFileMetaData().getSchema()
        # Converting a schema takes several round trips a column, and most of a table's files have
        # the same schema. So each schema is converted once.
        key = schema.toString()
        if key not in self._known_fields:
            fields = map(schema.getType, range(schema.getFieldCount()))
            self._known_fields[key] = tuple(map(_field, fields))
        return self._known_fields[key]

    def parquet_rows(self, path: str) -> int:
        blocks = self._footer(path).getBlocks()
        return sum(blocks.get(index).getRowCount() for index in range(blocks.size()))

    def parquet_footer(self, path: str) -> ParquetFooter:
        """Returns the codecs of the file's first row group, and its footer's keys and values."""
        footer = self._footer(path)
        blocks, tags = footer.getBlocks(), footer.getFileMetaData().getKeyValueMetaData()
        columns = blocks.get(0).getColumns() if blocks.size() else []
        codecs = {columns[index].getCodec().name() for index in range(len(columns))}
        return ParquetFooter(codecs, dict(tags))


def _field(field: Any) -> ParquetField:
    """Returns a column of Java's Parquet schema with the type that Spark gives it."""
    name = field.getName()
    if not field.isPrimitive() or field.getRepetition().name() == "REPEATED":
        return nested_field(name)
    physical, annotation = field.getPrimitiveTypeName().name(), field.getLogicalTypeAnnotation()
    if annotation is None:
        return parquet_field(name, physical, None)
    # Such as TimestampLogicalTypeAnnotation.
    logical = annotation.getClass().getSimpleName().removesuffix("LogicalTypeAnnotation").upper()
    if logical == "DECIMAL":
        digits = (annotation.getPrecision(), annotation.getScale())
        return parquet_field(name, physical, logical, digits=digits)
    if logical == "INT":
        bits, is_signed = annotation.getBitWidth(), annotation.isSigned()
        return parquet_field(name, physical, logical, bits=bits, is_signed=is_signed)
    return parquet_field(
        name,
        physical,
        logical,
        in_nanoseconds=logical == "TIMESTAMP" and annotation.getUnit().name() == "NANOS",
        is_wall_clock=logical == "TIMESTAMP" and not annotation.isAdjustedToUTC(),
    )


@contextmanager
def _absence_in_python() -> Iterator[None]:
    """Turns Java's FileNotFoundException, and its subclasses, into Python's FileNotFoundError."""
    try:
        yield
    except Py4JJavaError as error:
        kind = error.java_exception.getClass()
        while kind is not None and kind.getName() != "java.io.FileNotFoundException":
            kind = kind.getSuperclass()
        if kind is None:
            raise
        raise FileNotFoundError(error.java_exception.getMessage()) from error
