"""Where each of a run's outputs goes."""

from functools import partial

from churn_etl.engine.paths import resolve
from churn_etl.engine.storage import Storage
from churn_etl.options import Options
from churn_etl.telco.schema import SPANS

RETENTION_TABLES = ("monthly_retention", "cohort_retention", "survival", "segment_churn")


class Layout:
    """The qualified path of each of a run's tables and files, by a short name."""

    def __init__(self, storage: Storage, options: Options) -> None:
        output = partial(resolve, storage, options.output_prefix)
        eda = partial(resolve, storage, options.summary_prefix)
        kind, report = options.output_kind, options.report_file
        self.tables: dict[str, str] = {}
        self.files = {"report": storage.qualify(report) if report else eda("report.txt")}
        if "wide" in options.outputs:
            self.tables["wide"] = output(f"{options.output_file}.{kind}")
        if "eda" in options.outputs:
            names = (f"{shape}-{span}" for shape in ("cube", "rollup") for span in SPANS)
            self.tables |= {name: eda(f"{name}.parquet") for name in names}
            self.files |= {name: eda(f"{name}.json") for name in ("summary", "encodings")}
        if "features" in options.outputs:
            self.tables["customer_features"] = output(f"customer_features.{kind}")
        if options.cutoffs:
            self.tables["training_set"] = output(f"training_set.{kind}")
        if "retention" in options.outputs:
            self.tables |= {name: output(f"{name}.{kind}") for name in RETENTION_TABLES}
            self.files["page"] = output("report.html")
