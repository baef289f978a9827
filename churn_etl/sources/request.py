"""What is asked of a reader."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from churn_etl.engine.session import Session
from churn_etl.schema import Table
from churn_etl.sources.names import ColumnFinder
from churn_etl.sources.spelling import Spelling


@dataclass(frozen=True)
class Request:
    session: Session
    finder: ColumnFinder
    spelling: Spelling
    # The user's own, for Spark's reader. Names are in lower case.
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The section of a churn.toml that holds the spelling; without one, flags do.
    section: str | None = None

    @property
    def table(self) -> Table:
        return self.finder.table

    @property
    def zone(self) -> str:
        return self.spelling.time_zone or "UTC"

    def how_to_set(self, setting: str, *values: str) -> str:
        if self.section:
            choices = " or ".join(f'{setting} = "{value}"' for value in values)
            return f"{choices} under [{self.section}]"
        return " or ".join(f"--{setting.replace('_', '-')} {value}" for value in values)
