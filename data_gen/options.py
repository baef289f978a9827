"""The generator's flags, as one frozen record."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timezone

from churn_etl.cli.flags import Parser, add_common_flags, iso_date, spelling_from, whole_number
from churn_etl.config.spelling import Spelling
from churn_etl.errors import UsageError
from churn_etl.lab.schema import WIDE_COLUMNS
from churn_etl.limits import FIRST_DATE
from churn_etl.sources.column_names import fold_name
from churn_etl.sources.types.labels import NO_WORDS, YES_WORDS
from data_gen.money import Money
from data_gen.telco_history import MAX_TENURE, TERMINATION_MONTHS

TELCO, SAAS = BUSINESSES = ("telco", "saas")
DEFAULT_DUP_TIMES = 100
DEFAULT_CUSTOMERS = 10_000
MAX_DUP_TIMES = 1_000_000
# Early enough for any use, and late enough that the longest history has dates that the ETL takes.
FIRST_AS_OF = date(FIRST_DATE.year + (MAX_TENURE + TERMINATION_MONTHS) // 12 + 1, 1, 1)


@dataclass(frozen=True)
class Options:
    business: str
    # Either a file and its copies, or a number of built-in customers.
    input_file: str | None
    dup_times: int
    customers: int
    renames: Mapping[str, str]
    spelling: Spelling
    max_reject_rate: float
    seed: int
    as_of: date
    money: Money
    with_contacts: bool
    output_prefix: str
    output_kind: str
    output_mode: str | None


def build_parser(prog: str | None = None) -> argparse.ArgumentParser:
    """Returns the parser of the generator's flags."""
    parser = Parser(
        prog=prog,
        description="Writes the five input tables, from a Telco file or a built-in population;"
        " or a synthetic software business, with its churn.toml.",
    )
    add_business_flag(parser)
    add = parser.add_argument
    add(
        "--input-file",
        metavar="FILE",
        help="A Telco file or folder: CSV, Parquet, ORC, JSON Lines, or xlsx with the extra xlsx.",
    )
    add(
        "--dup-times",
        type=whole_number(1, MAX_DUP_TIMES),
        metavar="N",
        help=f"Copies of each customer in the file, at most {MAX_DUP_TIMES:,}."
        " Each copy's id gets a suffix, as in 7590-VHVEG-03. With 1, ids are unchanged, and a run's"
        " wide table gives the file back."
        f" Default: {DEFAULT_DUP_TIMES}.",
    )
    add(
        "--column",
        action="append",
        default=[],
        metavar="Name=their_name",
        help="What the file calls one of the Telco columns. Repeat the flag for several.",
    )
    add(
        "--customers",
        type=whole_number(1),
        metavar="N",
        help=f"How many customers to make up, without a file. Default: {DEFAULT_CUSTOMERS:,}.",
    )
    add(
        "--seed",
        type=whole_number(0, 2**63 - 1),
        default=0,
        help="Decides every random draw. Default: %(default)s.",
    )
    add(
        "--as-of",
        type=iso_date,
        metavar="DATE",
        help=f"The last day of the histories, {FIRST_AS_OF.year} or later. Default: today, in UTC.",
    )
    add(
        "--use-decimal",
        type=_truth,
        default=True,
        metavar="true|false",
        help="Write amounts as decimals, or else as doubles. Default: true.",
    )
    add(
        "--decimal-precision",
        type=whole_number(6, 38),
        default=8,
        metavar="N",
        help="Digits in an amount, from 6 to 38. If an amount needs more, the type is widened, with"
        " a warning. Default: %(default)s.",
    )
    add(
        "--with-contacts",
        action="store_true",
        help="Add a made-up name, email, phone and address to customer_meta, which a run never"
        " reads. They come from Faker (the extra contacts), and depend on its version.",
    )
    add_common_flags(parser)
    return parser


def add_business_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--business",
        type=str.lower,
        choices=BUSINESSES,
        default=TELCO,
        help="With telco, write the lab's five tables. With saas, write a software business and its"
        " churn.toml. Default: %(default)s.",
    )


def options_from(flags: argparse.Namespace) -> Options:
    """Returns the options, with defaults filled in. Raises a `UsageError` if flags conflict."""
    _refuse_contradictions(flags)
    from_file = flags.input_file is not None
    return Options(
        business=flags.business,
        input_file=flags.input_file,
        dup_times=(flags.dup_times or DEFAULT_DUP_TIMES) if from_file else 1,
        customers=0 if from_file else flags.customers or DEFAULT_CUSTOMERS,
        renames=_renames(flags.column),
        spelling=spelling_from(flags),
        max_reject_rate=flags.max_reject_rate,
        seed=flags.seed,
        as_of=flags.as_of or datetime.now(timezone.utc).date(),
        money=Money(flags.decimal_precision if flags.use_decimal else None),
        with_contacts=flags.with_contacts,
        output_prefix=flags.output_prefix,
        output_kind=flags.output_kind,
        output_mode=flags.output_mode,
    )


def _refuse_contradictions(flags: argparse.Namespace) -> None:
    if flags.output_mode == "append":
        raise UsageError(
            "The generator cannot append: customers would be billed twice.\n"
            "Use --output-mode overwrite, or another --output-prefix."
        )
    if flags.input_file == "":
        raise UsageError("--input-file is empty. Name a file, or leave the flag out.")
    of_telco = {
        "--input-file": flags.input_file,
        "--dup-times": flags.dup_times,
        "--column": flags.column,
        "--with-contacts": flags.with_contacts,
    }
    if flags.business == SAAS and (given := [flag for flag, value in of_telco.items() if value]):
        raise UsageError(
            f"{given[0]} is for the Telco tables, so it cannot go with --business {SAAS}.\n"
            "Leave it out; --customers N sizes the business."
        )
    if flags.input_file and flags.customers:
        raise UsageError(
            "--customers sizes the built-in population, so it cannot go with --input-file.\n"
            "Use --dup-times to multiply the file's customers."
        )
    if not flags.input_file and (flags.dup_times or flags.column):
        flag = "--dup-times" if flags.dup_times else "--column"
        raise UsageError(
            f"{flag} needs --input-file.\nFor the built-in population, use --customers N."
        )
    if flags.as_of and flags.as_of < FIRST_AS_OF:
        raise UsageError(f"--as-of must be {FIRST_AS_OF} or later, to leave room for histories.")


def _truth(text: str) -> bool:
    """Returns the boolean that a flag's value, such as "true" or "no", stands for."""
    for truth, words in ((True, YES_WORDS), (False, NO_WORDS)):
        if text.lower() in map(str.lower, words):
            return truth
    raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")


def _renames(pairs: Sequence[str]) -> dict[str, str]:
    """Returns the file's name for each of our columns, from the values of --column."""
    known = {fold_name(name): name for name in WIDE_COLUMNS}
    renames: dict[str, str] = {}
    for pair in pairs:
        ours, _, theirs = pair.partition("=")
        name = known.get(fold_name(ours))
        if not name or not theirs.strip():
            raise UsageError(
                f"--column {pair!r} is not Name=their_name, where Name is one of:\n"
                + ", ".join(WIDE_COLUMNS)
            )
        if renames.setdefault(name, theirs.strip()) != theirs.strip():
            raise UsageError(f"--column gives {name} two different names. Keep one.")
    return renames
