"""`python -m churn_etl` is the `churn-etl` command."""

import sys

from churn_etl.cli.commands import main

sys.exit(main())
