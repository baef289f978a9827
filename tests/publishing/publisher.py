"""A small program that publishes three files, and can die at any change to the storage."""

import os
import signal
from types import SimpleNamespace

from pyspark import SparkContext

from churn_etl.engine.storage import Storage
from churn_etl.publishing.publication import Destination, Publication

NAMES = ("a.txt", "b.txt", "c.txt")


def publish(spark, storage, folder, text, names=NAMES, mode="overwrite"):
    paths = [storage.qualify(f"{folder}/{name}") for name in names]
    destination = Destination(str(folder), "parquet", mode)
    publication = Publication(spark, storage, destination, tables=[], files=paths)
    if publication.should_run():
        with publication:
            for path in paths:
                publication.stage_text(path, text)
            publication.publish({"text": text})


class DyingStorage(Storage):
    def __init__(self, spark, changes):
        super().__init__(spark)
        self.changes_left = changes

    def count(self):
        self.changes_left -= 1
        if not self.changes_left:
            os.kill(os.getpid(), signal.SIGKILL)

    def write(self, path, content):
        super().write(path, content)
        self.count()

    def move(self, source, destination):
        super().move(source, destination)
        self.count()

    def delete(self, path):
        existed = self.exists(path)
        super().delete(path)
        if existed:
            self.count()


def publish_until_killed(folder, changes, port, secret):
    """For a process of its own. It borrows the test's JVM, to start in a moment."""
    os.environ.update(PYSPARK_GATEWAY_PORT=str(port), PYSPARK_GATEWAY_SECRET=secret)
    SparkContext._ensure_initialized()
    jvm = SparkContext._jvm
    session = jvm.org.apache.spark.sql.SparkSession.getDefaultSession().get()
    borrowed = SimpleNamespace(_jvm=jvm, _jsparkSession=session, version=session.version())
    publish(borrowed, DyingStorage(borrowed, changes), folder, "killed")
