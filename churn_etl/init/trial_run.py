"""Tries a draft of churn.toml with a run's own code, so that the user can check its figures."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from churn_etl.config.options import Options
from churn_etl.config.parsing import parse_business
from churn_etl.dataset import CountedRows
from churn_etl.engine.failures import explain
from churn_etl.engine.progress import Progress
from churn_etl.engine.scratch import scratch_folder
from churn_etl.engine.session import Session
from churn_etl.errors import Unsupported
from churn_etl.ingest.dataset import own_inputs
from churn_etl.init.draft import Draft
from churn_etl.init.samples import TableSample
from churn_etl.init.toml_text import config_text
from churn_etl.preparation import prepare
from churn_etl.redaction import redact_values
from churn_etl.sql import aggregate, count_where, literal, sum_where, where

_ROWS_TRIED = 20_000
_TERMS_SHOWN = 6
_DATE_NOT_KNOWN = (
    "init read only part of the tables, so it cannot tell the last day that they cover.\n"
    "If the run asks, add --as-of with the last whole day before the export was taken."
)


def try_draft(
    session: Session, draft: Draft, tables: Sequence[TableSample], file: Path
) -> list[str]:
    """Returns lines with the figures that a run would find, and with anything that would stop it.

    The draft must have no open question, outside the sections that are commented out. `file` is
    where it is saved.

    If `init` read only part of one of the draft's tables, just the subscriptions (or else the
    charges) and the [tables.NAME] sections are tried. Each of those that is large is cut to its
    first rows. The other sections are left out, because they would not match those rows.
    """
    large = {table.path: table for table in tables if not table.is_whole}
    sections = {name: keys for name, keys in draft.sections.items() if name not in draft.left_out}
    is_sample = is_partial = any(keys.get("path") in large for keys in sections.values())
    main = "subscriptions" if "subscriptions" in sections else "charges"
    lines: list[str] = []

    @contextmanager
    def measuring(rows: CountedRows) -> Iterator[None]:
        """Surrounds the run's validation of the rows, and takes their figures if they pass."""
        yield
        totals, *terms = _figures(rows)
        lines.extend([f"{subject} finds {totals}", *terms])
        if is_partial and not draft.as_of:
            lines.append(_DATE_NOT_KNOWN)

    with scratch_folder() as scratch:
        if is_sample:
            sections = {n: {**k} for n, k in sections.items() if n.startswith((main, "tables."))}
            for name, keys in sections.items():
                if keys.get("path") in large:
                    keys["path"] = _write_sample(
                        large[keys["path"]], Path(scratch, f"{name}.jsonl")
                    )
            is_sample = any(scratch in keys.get("path", "") for keys in sections.values())
        subject = f"On the first {_ROWS_TRIED:,} rows, a run" if is_sample else "A run"
        try:
            text = config_text(replace(draft, sections=sections), tables, with_password=True)
            business = parse_business(text.encode(errors="replace"), str(file.resolve()))
            session.hide(business.secrets)
            as_of = draft.as_of.day if draft.as_of else None
            options = Options(config=str(file), business=business, as_of=as_of, outputs=("wide",))
            inputs = own_inputs(session, options, as_of_is_from_init=False)
            prepare(
                session, Progress(session, quiet=True), options, inputs, validating=measuring
            ).close()
        except Unsupported as error:
            return [f"It was not tried, because a run will need Spark: {error.reason}."]
        except Exception as error:
            said = redact_values(explain(error), {}, session.secrets)
            # A question about the date of some rows would suggest a wrong one for the whole.
            if not (_DATE_NOT_KNOWN in lines and "--as-of" in said):
                lines += [f"{subject} would stop at this:", textwrap.indent(said, "  ")]
    return lines


def _write_sample(table: TableSample, file: Path) -> str:
    """Writes the table's first rows as JSON lines, and returns the file's path."""
    with file.open("w", encoding="utf-8") as stream:
        for row in islice(table.rows, _ROWS_TRIED):
            cells = ((column, column.cells[row]) for column in table.columns)
            record = {
                column.name: json.loads(cell)
                if column.is_nested and cell[:1] in ("{", "[")
                else cell or None
                for column, cell in cells
            }
            print(json.dumps(record), file=stream)
    return file.as_posix()


def _figures(rows: CountedRows) -> list[str]:
    """Returns a line with the customers, the leavers and the MRR, and one for each common term.

    A term is the months that an amount pays for, and each customer is counted under their longest.
    A business with only charges gets just the numbers of customers and leavers.

    `rows.everyone` has a row for each customer. `kept` marks those that the results include, and
    `Churn` those who have left. `last_cents` is an active customer's MRR on the as-of date.
    """
    totals = rows.totals
    counts = (
        f"{totals.customers - totals.leavers:,} customer(s) on {rows.as_of},"
        f" and {totals.leavers:,} who have left."
    )
    if rows.main_table != "subscriptions":
        return [counts]
    customers = rows.everyone.where(f"kept AND start <= {literal(rows.as_of)}")
    measures = {
        "active": count_where("NOT Churn"),
        "cents": sum_where("NOT Churn", "last_cents"),
        "usual": f"percentile({where('NOT Churn', 'last_cents')}, 0.5D)",
    }
    by_term = customers.selectExpr("*", "round(longest_term, 1) AS term")
    terms = aggregate(by_term, ["term"], measures).collect()
    commonest = sorted(terms, key=lambda row: -row.active)[:_TERMS_SHOWN]
    return [
        f"MRR of {sum(row.cents or 0 for row in terms) / 100:,.2f} from {counts}",
        *(
            f"  Terms of {row.term:g} month(s): {row.active:,} customer(s), who usually pay"
            f" {row.usual / 100:,.2f} a month"
            for row in sorted(
                filter(lambda row: row.term and row.active, commonest), key=lambda row: row.term
            )
        ),
    ]
