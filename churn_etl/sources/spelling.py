"""What a user may say about a file's spelling when its contents do not settle it."""

from dataclasses import dataclass

from churn_etl.errors import UsageError

DATE_ORDERS = ("dmy", "mdy")
DECIMAL_MARKS = ("point", "comma")
ENCODINGS = ("utf-8", "utf-16le", "utf-16be", "windows-1252")


@dataclass(frozen=True)
class Spelling:
    date_order: str | None = None
    decimal_mark: str | None = None
    encoding: str | None = None
    time_zone: str | None = None

    def __post_init__(self) -> None:
        choices = {"date_order": DATE_ORDERS, "decimal_mark": DECIMAL_MARKS, "encoding": ENCODINGS}
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                raise UsageError(f"{name} must be one of {', '.join(allowed)}.")
