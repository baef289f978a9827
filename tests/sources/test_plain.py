import pytest

from churn_etl.sources.dialect import Head, csv_dialect
from churn_etl.sources.names import ColumnFinder
from churn_etl.sources.plain import is_plain
from churn_etl.telco.schema import BILLING

HEADER = "customerID,kind,value,date\n"
LINE = "A,Charge,12.50,2025-03-04\n"


def judged_plain(text, is_whole=True):
    head, finder = Head(text, "utf-8", is_whole, is_whole), ColumnFinder(BILLING, {})
    return is_plain(head, csv_dialect(head, "a.csv", finder, {}), finder)


@pytest.mark.parametrize("above", ["", "Billing\n\n"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_blanks_and_short_rows_are_plain_in_any_dialect(above, end, separator):
    text = above + HEADER + LINE + "B,Charge, ,\n\nC\n"
    assert judged_plain(text.replace("\n", end).replace(",", separator))


@pytest.mark.parametrize(
    "line",
    [
        "A,Charge,1.234,2025-03-04",
        "A,Charge,$1,2025-03-04",
        "A,Charge,\u0661,2025-03-04",
        "A,Charge,1,03/04/2025",
        '"A,Charge,1,2025-03-04',
        "A,Charge\rB,1,2025-03-04",
    ],
)
def test_one_other_spelling_is_enough_wherever_it_stands(line):
    assert not judged_plain(f"{HEADER}{line}\n{LINE}")
    assert not judged_plain(f"{HEADER}{LINE}{line}")


def test_what_was_not_seen_is_not_plain():
    assert not judged_plain(HEADER + LINE, is_whole=False)
    assert not judged_plain("customerID,kind,value\nA,Charge,1\n")
