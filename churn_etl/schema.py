"""The names that every business shares, and how a table that we read is described."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

FILE_KINDS = ("parquet", "orc", "csv", "json")
OUTPUT_KINDS = (*FILE_KINDS, "delta")
INPUT_KINDS = (*OUTPUT_KINDS, "iceberg")

ID = "customerID"

# The values of `kind` in the billing events of Google's Telco churn lab.
CHARGE = "Charge"
CREATION = "AccountCreation"
TERMINATION = "AccountTermination"
EVENT_KINDS = (CHARGE, CREATION, TERMINATION)

YES, NO, UNKNOWN = "Yes", "No", "Unknown"

# The numbers of months over which the billing features look back.
WINDOWS = (3, 6, 12)


class Content(Enum):
    """What a column holds, whatever type a file gives it."""

    # An id, as text in one spelling: 1001 and 1001.0 both become "1001".
    KEY = "key"
    TEXT = "text"
    # An amount of money, as a whole number of hundredths: 10.50 becomes 1050.
    NUMBER = "number"
    DATE = "date"
    # Any number, as a double.
    MEASURE = "measure"
    # A bigint or a double if all its values are numbers, and otherwise trimmed text.
    ATTRIBUTE = "attribute"
    # Trimmed text, whatever its values. A label, like an attribute, takes its commonest spelling.
    LABEL = "label"
    # Trimmed free text, such as a company's name. Its spellings are not merged.
    NAME = "name"


@dataclass(frozen=True)
class Table:
    """The columns that we read from a table."""

    name: str
    columns: Mapping[str, Content]
    # Other names that a column goes by, tried in order when its own is absent.
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The user's name for a column, where ours is only a stand-in.
    shown_as: Mapping[str, str] = field(default_factory=dict)
    # Added to the message about a missing column.
    missing_column_remedy: str = "Rename or add the column."
