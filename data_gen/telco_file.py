"""Reads the Telco file, and settles which of its rows become customers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from pyspark.sql import DataFrame

from churn_etl.checks.rejects import (
    BrokenRule,
    CheckedTable,
    Listing,
    enforce_reject_rate,
    listed_columns,
)
from churn_etl.cli.program import Run
from churn_etl.engine.cache import Cache
from churn_etl.engine.paths import shown
from churn_etl.engine.progress import say
from churn_etl.errors import ChurnError, TooManyRejects
from churn_etl.publishing.publication import Publication
from churn_etl.sources.column_names import ColumnFinder
from churn_etl.sources.formats.dialect import read_head
from churn_etl.sources.formats.folders import data_files
from churn_etl.sources.reading import detect_kind, read_table
from churn_etl.sources.request import Request
from data_gen import telco_checks, telco_clean
from data_gen.options import Options
from data_gen.telco_checks import RULES, TELCO

_SMALL_FILE_BYTES = 4 << 20
_INTERPRETED = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.subexpressionElimination.enabled": "false",
}
# The name of a CSV file that Spark neither skips as hidden nor takes for compressed.
_PLAIN_NAME = re.compile(r"[^._].*\.csv", re.IGNORECASE)


@dataclass(frozen=True)
class TelcoFile:
    """A checked Telco file: the customers who passed, its totals, and the rules that rows broke."""

    customers: DataFrame
    counts: telco_checks.Counts
    in_one_partition: bool
    notes: Sequence[str]
    findings: Sequence[BrokenRule] = ()


def read_file(
    path: str, options: Options, run: Run, publication: Publication, cleanup: ExitStack
) -> TelcoFile:
    """Returns the checked file, and stages its rejected rows for publishing.

    The customers may be cached, and so can be used only until `cleanup` closes.
    """
    kind = detect_kind(run.storage, path)
    # The shortcut saves Spark's time to plan the checks. Sail plans them at once.
    is_on_spark = not run.session.engine.reads_in_process
    if kind == "csv" and is_on_spark and (clean := _read_if_clean(path, options, run)):
        publication.blank_earlier_rejects(listed_columns([TELCO]))
        return clean
    is_small = sum(file.size for file in data_files(run.storage, path)) <= _SMALL_FILE_BYTES
    request = Request(run.session, ColumnFinder(TELCO, options.renames), options.spelling)
    with _interpreted(run, is_small):
        source = read_table(request, path, kind)
        for warning in source.warnings:
            say(f"Warning: {warning}")
        run.session.size_shuffles(source.size)
        # In one partition, the checks need no shuffle.
        rows = source.rows.coalesce(1) if is_small else source.rows
        cache = run.session.new_cache(source.size)
        cleanup.callback(cache.release)
        checked = cache.persist(telco_checks.checked_rows(rows))
        counts = telco_checks.counts_of(checked)
        findings = _settle_rejects(checked, counts, options, cache, publication)
    return TelcoFile(telco_checks.kept_customers(checked), counts, is_small, source.notes, findings)


def _read_if_clean(path: str, options: Options, run: Run) -> TelcoFile | None:
    """Returns the file if it is a small CSV that `telco_clean` accepts, or else None."""
    file = run.storage.entry(path)
    if not file or file.is_folder or options.renames or not _PLAIN_NAME.fullmatch(file.name):
        return None
    if options.spelling.encoding not in (None, "utf-8"):
        return None
    head = read_head(run.storage, file, "utf-8")
    rows = telco_clean.clean_rows(head.text) if head.decodes and head.encoding == "utf-8" else []
    if not rows:
        return None
    return TelcoFile(
        telco_clean.customers(run.spark, run.storage.for_reader(path), list(rows[0])),
        telco_clean.counts_of(rows),
        in_one_partition=True,
        notes=["1 csv file(s): utf-8, comma-separated"],
    )


@contextmanager
def _interpreted(run: Run, is_small: bool) -> Iterator[None]:
    """Turns off Spark's code generation during the block, if the file is small.

    On a few thousand rows, compiling the checks takes longer than interpreting them.
    """
    before = {name: str(run.spark.conf.get(name)) for name in _INTERPRETED}
    run.session.suggest(_INTERPRETED if is_small else {})
    yield
    run.session.suggest(before)


def _settle_rejects(
    checked: DataFrame,
    counts: telco_checks.Counts,
    options: Options,
    cache: Cache,
    publication: Publication,
) -> list[BrokenRule]:
    """Returns the rules that rows break, and stages those rows for publishing.

    If too many are rejected, it publishes them alone, as a failed run's rejects, and raises.
    """
    if not counts.rows:
        raise ChurnError(f"{TELCO.name}: the file has no rows.\nCheck the export that wrote it.")
    if not counts.listed:
        publication.blank_earlier_rejects(listed_columns([TELCO]))
        return []
    listing = Listing([CheckedTable(TELCO, checked, RULES)])
    findings = listing.findings(cache)
    with publication.keeping_failed_rejects(lambda: listing.rows):
        enforce_reject_rate(findings, {TELCO.name: counts.rows}, options.max_reject_rate)
        if not counts.customers:
            raise TooManyRejects(f"Every row was rejected. {findings[0]}")
    publication.stage_rejects(listing.rows)
    for finding in findings:
        say(f"Warning: {finding}")
    say(f"{counts.rejected:,} row(s) were left out; see {shown(publication.rejects_path)}")
    return findings
