import pytest

from churn_etl.config.acceptance import CHECKS
from tests.manual.reader import DOCS


@pytest.mark.parametrize("check", CHECKS)
def test_every_check_has_its_thresholds_on_the_page(check):
    page = (DOCS / "reference/thresholds.md").read_text("utf-8")
    assert f"\n| `{check}` |" in page
