"""report.txt, which begins with the lab's lines."""

from collections.abc import Mapping

from churn_etl.redaction import redact_setting, redact_values
from churn_etl.version import VERSION


def timing_lines(records: int, federation: float, analytics: float) -> str:
    # The lab's casting step has no counterpart: the wide table is written once, in its final types.
    return (
        f"Completed analytics pipeline (version {VERSION})\n"
        f"Total time was {federation + analytics:.2f} to generate and process {records} records\n"
        f"Analytics and reporting took {analytics:.2f} seconds\n"
        "Coalescing and casting data for reporting and ML took 0.00 seconds\n"
        f"Federation took {federation:.2f} seconds; configuration follows:"
    )


def timing_report(lines: str, settings: Mapping[str, str]) -> str:
    listed = (repr((name, redact_setting(name, value))) for name, value in sorted(settings.items()))
    return f"{lines}\n\n" + redact_values("".join(f"{line}\n" for line in listed), settings)
