"""What every generated business shares: where it is published, and what its manifest says."""

from collections.abc import Sequence
from dataclasses import asdict

from churn_etl.cli.program import Run
from churn_etl.engine.progress import say
from churn_etl.publishing.existing import Destination
from churn_etl.publishing.publication import Publication
from data_gen.money import Money
from data_gen.options import Options


def publication_of(
    options: Options, run: Run, *, tables: Sequence[str], files: Sequence[str] = ()
) -> Publication | None:
    """Returns the `Publication` that will write these paths.

    The result is None if an output exists and --output-mode is ignore.
    """
    destination = Destination(
        options.output_prefix, options.output_kind, options.output_mode, family="generator-"
    )
    inputs = [run.storage.qualify(options.input_file)] if options.input_file else []
    publication = Publication(run.session, destination, tables=tables, files=files, inputs=inputs)
    if publication.should_run():
        return publication
    say("An output exists and --output-mode is ignore, so nothing was written.", result=True)
    return None


def money_holding(cents: int, options: Options) -> Money:
    """Returns the type for amounts, widened with a warning if it cannot hold so many cents."""
    money = options.money.holding(cents)
    if money != options.money:
        say(
            f"Warning: an amount of {cents / 100:,.2f} does not fit"
            f" --decimal-precision {options.money.precision};"
            f" writing decimal({money.precision},2) instead."
        )
    return money


def manifest_details(options: Options, run: Run, money: Money) -> dict[str, object]:
    """Returns what the generator adds to its manifest: its options, amount type and timings.

    `synthetic` is false for a Telco file's customers, but their dates are made up too.
    """
    return {
        "synthetic": options.input_file is None,
        "dates_made_up": True,
        "inputs": [],
        "checks": [],
        "amount_type": money.spark_type,
        "options": {
            **asdict(options),
            "as_of": options.as_of.isoformat(),
            "money": options.money.spark_type,
        },
        "seconds": run.progress.seconds,
    }
