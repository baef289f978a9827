import pytest

from churn_etl.checks.rejects import CheckedTable, Listing
from churn_etl.config.spelling import Spelling
from churn_etl.engine.session import Session
from churn_etl.lab.schema import INTERNET_ADD_ONS
from churn_etl.sources.column_names import ColumnFinder
from churn_etl.sources.reading import read_table
from churn_etl.sources.request import Request
from data_gen import telco_checks
from data_gen.telco_checks import RULES, TELCO
from tests.data_gen.telco_files import write_telco

OFFLINE = {"InternetService": "No", **dict.fromkeys(INTERNET_ADD_ONS, "")}
ACCEPTED = {
    "plain": {},
    "respelled": {"Churn": "TRUE", "Contract": "ONE YEAR", "PaymentMethod": "Barter"},
    "no-phone": {"PhoneService": "No", "MultipleLines": ""},
    "offline": OFFLINE,
    "unwired": {**OFFLINE, "InternetService": "None", "Churn": "Churned"},
    "stayed": {"Churn": "Stayed"},
    "new": {"tenure": 0, "TotalCharges": " "},
    "private": {"gender": "", "Partner": "", "Dependents": "NA"},
    "rich": {"tenure": 2, "TotalCharges": "2000000.01"},
    "repeated": {},
}
REJECTED = {
    "": ({}, "customerID is missing"),
    "phone": ({"PhoneService": "", "MultipleLines": "No phone service"}, "PhoneService is blank"),
    "lines": ({"MultipleLines": ""}, "MultipleLines is blank"),
    "internet": ({**OFFLINE, "InternetService": ""}, "InternetService is blank"),
    "add-on": ({"TechSupport": ""}, "TechSupport is blank"),
    "senior": ({"SeniorCitizen": ""}, "SeniorCitizen is blank"),
    "churn": ({"Churn": "maybe"}, "Churn is neither yes nor no"),
    "total": ({"TotalCharges": ""}, "TotalCharges is missing or unreadable"),
    "words": ({"tenure": 0, "TotalCharges": "lots"}, "TotalCharges is missing or unreadable"),
    "negative": ({"MonthlyCharges": -1}, "MonthlyCharges is negative"),
    "backwards": ({"tenure": -1}, "tenure is negative"),
    "half": ({"tenure": 1.5}, "tenure is not a whole number"),
    "ancient": ({"tenure": 601}, "tenure is above the limit"),
    "huge": ({"TotalCharges": 10**12}, "TotalCharges reaches the limit"),
    "imputed": ({"tenure": 0}, "no charge could carry it"),
    "twice": ({"Partner": "", "Dependents": "No"}, "another row with this customerID differs"),
}


@pytest.fixture(scope="module")
def checked(spark, tmp_path_factory):
    rows = [
        *({"customerID": name, **changes} for name, changes in ACCEPTED.items()),
        *({"customerID": name, **changes} for name, (changes, _) in REJECTED.items()),
        {"customerID": "repeated", "Churn": "0"},
        {"customerID": "twice", "Partner": "No", "Dependents": ""},
        {"customerID": "doubtful", "PhoneService": "No", "MultipleLines": "Yes"},
    ]
    session = Session(spark)
    path = session.storage.qualify(
        str(write_telco(tmp_path_factory.mktemp("telco") / "t.csv", rows))
    )
    source = read_table(Request(session, ColumnFinder(TELCO), Spelling()), path, "csv")
    rows = telco_checks.checked_rows(source.rows).persist()
    yield rows
    rows.unpersist()


def test_each_broken_row_is_listed_with_its_reason(checked):
    listed = Listing([CheckedTable(TELCO, checked, RULES)]).rows.collect()
    assert [row.customerID for row in listed if row.outcome == "warning"] == ["doubtful"]
    reasons = {row.customerID or "": row.reason for row in listed if row.outcome == "rejected"}
    assert reasons.keys() == REJECTED.keys()
    for name, (_, reason) in REJECTED.items():
        assert reason in reasons[name]


def test_the_others_are_kept_once_in_our_spelling(checked):
    rows = telco_checks.kept_customers(checked).collect()
    assert sorted(row.customerID for row in rows) == sorted([*ACCEPTED, "doubtful"])
    kept = {row.customerID: row for row in rows}
    assert (kept["unwired"].InternetService, kept["unwired"].Churn) == ("No", True)
    assert kept["stayed"].Churn is False
    respelled = kept["respelled"]
    assert (respelled.Churn, respelled.Contract) == (True, "One year")
    assert respelled.PaymentMethod == "Barter"
    assert (kept["plain"].tenure, kept["plain"].total_cents, kept["new"].total_cents) == (
        3,
        9000,
        0,
    )
    assert (kept["private"].gender, kept["private"].Dependents) == (None, None)
    assert kept["offline"].StreamingTV == "No"


def test_counts(checked):
    assert telco_checks.counts_of(checked) == telco_checks.Counts(
        rows=29,
        listed=18,
        rejected=17,
        customers=11,
        charges=29,
        longest_tenure=3,
        largest_cents=100_000_001,
    )
