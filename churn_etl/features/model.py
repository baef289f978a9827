"""How a feature is declared: its column, its SQL, and the words that explain it in a score.

A cutoff is the day from which features look back. A reason is a feature that raises a customer's
risk of leaving, and is shown as a sentence to the person who calls that customer.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Feature:
    """One column of `customer_features` and `training_set`."""

    name: str
    # string, boolean, integer, decimal or double.
    type: str
    # SQL for the value. It reads a customer's row at a cutoff, which has the totals that the
    # feature's module computes.
    sql: str
    # The features of one group count as one reason for a score: "price", "tickets.score".
    group: str
    # Its sentence, with {} for the value: "{} days since the last charge".
    phrase: str
    # The sentence for a value of 0, where that reads better, and the one for null. Without
    # `if_null`, a missing value is no reason, because it would give a caller nothing to go on.
    if_zero: str | None = None
    if_null: str | None = None
    # Whether the value is a share, and so reads as a percentage.
    is_share: bool = False
    # Whether the value is the user's own, which may be a year or a code: 1999, and not 1,999.
    is_attribute: bool = False
    # Whether it would make someone who pays for several months at once seem to be in arrears. If
    # so, such a customer is not shown its sentence.
    assumes_monthly_bills: bool = False
    # Whether its sentence should give the renewal date on record in place of the value. The feature
    # itself may not use that date, because it was not known at earlier cutoffs.
    is_renewal: bool = False
    # Its definition in docs/reference/features.md, which `python -m tools.reference` writes.
    meaning: str = ""
