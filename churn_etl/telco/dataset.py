"""The main pass: the five tables become checked customers, and their history if it is wanted."""

from collections.abc import Mapping
from datetime import date
from functools import cached_property

from pyspark.sql import DataFrame

from churn_etl.engine.keeping import Keeper
from churn_etl.engine.paths import shown
from churn_etl.errors import ChurnError, TooManyRejects
from churn_etl.features.rows import History
from churn_etl.ledger import lifetimes as billing
from churn_etl.ledger.bills import timeline
from churn_etl.limits import FIRST_DATE, LAST_DATE, MAX_TURNOVER
from churn_etl.quality.rejects import Finding, Listing, enforce_reject_rate
from churn_etl.sources.reading import Source
from churn_etl.sql import literal, where
from churn_etl.telco.attributes import attributes
from churn_etl.telco.categories import Categories, find_categories
from churn_etl.telco.checks import Checks, run_checks
from churn_etl.telco.federation import federate, list_rejects
from churn_etl.telco.schema import BILLING, META
from churn_etl.telco.tables import with_codes


def latest_observation(sources: Mapping[str, Source]) -> date:
    """The default as-of date. Without one, the checks reject every customer."""
    in_range = f"now BETWEEN {literal(FIRST_DATE)} AND {literal(LAST_DATE)}"
    latest = sources[META.name].rows.selectExpr(f"max({where(in_range, 'now')})").collect()[0][0]
    return latest or LAST_DATE


class Dataset:
    """Without `as_of` there is no history, and the pass is cheaper. Use `release` when done.

    With `checkpoints`, its frames cannot be read after that.
    """

    def __init__(
        self, sources: Mapping[str, Source], as_of: date | None, *, checkpoints: bool = False
    ) -> None:
        self.keeper = keeper = Keeper(checkpoints=checkpoints)
        self.sources = sources
        self.as_of = as_of
        self._tables = {name: with_codes(source) for name, source in sources.items()}
        events = billing.events(self._tables[BILLING.name])
        self._totals = (
            keeper.cache(timeline(events, as_of)) if as_of else billing.event_totals(events, None)
        )
        lifetimes = billing.lifetimes(self._totals, with_changes=as_of is not None)
        self.everyone = keeper.keep(federate(lifetimes, attributes(self._tables)))
        self._listing: Listing | None = None

    def release(self) -> None:
        if self._listing:
            self._listing.release()
        self.keeper.release()

    @cached_property
    def checks(self) -> Checks:
        return run_checks(self.everyone)

    @property
    def listing(self) -> Listing:
        self._listing = self._listing or list_rejects(self._tables, self.everyone)
        return self._listing

    @cached_property
    def findings(self) -> list[Finding]:
        return self.listing.findings() if self.checks.with_listed_rows else []

    @cached_property
    def categories(self) -> Categories:
        return find_categories(self._tables) if self.checks.with_new_labels else Categories()

    @cached_property
    def customers(self) -> DataFrame:
        return self.categories.apply(self.everyone.where("kept"))

    @property
    def history(self) -> History:
        assert self.as_of
        return History(self._totals, self.customers, self.categories, self.as_of)

    def validate(self, max_reject_rate: float) -> None:
        checks = self.checks
        if not checks.table_rows[BILLING.name]:
            raise ChurnError(
                f"{BILLING.name} is empty: {shown(self.sources[BILLING.name].path)} has no rows.\n"
                "Check the export that wrote it."
            )
        enforce_reject_rate(self.findings, checks.table_rows, max_reject_rate)
        if not checks.customers:
            raise TooManyRejects(f"No customer is left. {self.findings[0]}")
        if checks.turnover >= MAX_TURNOVER:
            raise ChurnError(
                f"{BILLING.name}: the amounts add up to {checks.turnover:,.0f}, beyond the limit of"
                f" {MAX_TURNOVER:,}.\nUse a larger unit of money."
            )
        # Applies the limit on labels.
        _ = self.categories

    def refuse_leaky_dates(self) -> None:
        if self.checks.dates_give_label_away:
            raise ChurnError(
                f"{self.checks.late_charge_warning()}\nSo no training set is made. Correct the"
                " dates, or pass --allow-late-charges if they are true."
            )

    def warnings(self) -> list[str]:
        checks = self.checks
        warnings = [str(finding) for finding in self.findings if finding.rule.only_warns]
        if checks.left_out:
            warnings.append(f"{checks.left_out:,} customer(s) with a rejected row are left out.")
        warnings += checks.unknown_warnings()
        if checks.late_events:
            warnings.append(
                f"{BILLING.name}: {checks.late_events:,} event(s) after the as-of date,"
                f" {self.as_of}, are ignored by the features and the retention tables."
            )
        if checks.dates_give_label_away:
            warnings.append(checks.late_charge_warning())
        return warnings
