"""The ETL without one of its parts, to measure what that part costs. Not for real use.

python benchmarks/without.py checks|audit FLAGS
"""

import sys
from unittest.mock import patch

from churn_etl.anomalies import Inspection
from churn_etl.anomalies.delivery_summary import Accounts, Delivery
from churn_etl.cli import etl
from churn_etl.metrics.audit_records import Audit
from churn_etl.outputs.catalog import OUTPUTS

_NO_FINDINGS = Inspection([], Delivery(0, False, [], Accounts("", {}, {}, {})))
_REPLACEMENTS: dict[str, dict[str, object]] = {
    "checks": {"verdict.inspect": lambda *_, **__: _NO_FINDINGS},
    "audit": {
        "audit._audit": lambda _: Audit(),
        "catalog.OUTPUTS": [o for o in OUTPUTS if o.name not in ("mrr_lines", "restatements")],
    },
}

if __name__ == "__main__":
    for name, replacement in _REPLACEMENTS[sys.argv[1]].items():
        patch(f"churn_etl.outputs.{name}", replacement).start()
    sys.exit(etl.main(sys.argv[2:]))
