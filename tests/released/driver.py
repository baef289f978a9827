"""For spark-submit: runs several programs in one JVM, on whichever zip was given.

The argument is a JSON list of commands, each a script and its flags. ["api", TABLES, FOLDER] makes
every call of the released API, and writes what each returns.
"""

import json
import runpy
import sys
import warnings

from pyspark.sql import SparkSession

import churn_etl
import data_gen


def call_api(spark, tables, folder):
    assert {"ChurnData", "ChurnError", "__version__", "load"} <= set(churn_etl.__all__)
    spelling = {"date_order": None, "decimal_mark": None, "encoding": None}
    data = churn_etl.load(spark, tables, kind="parquet", as_of=None, max_reject_rate=0, **spelling)
    assert isinstance(data, churn_etl.ChurnData)
    labels = {"label_horizon": 2, "label_lead": 1, "allow_late_charges": False}
    with warnings.catch_warnings(record=True) as warned:
        training_set = data.training_set(["2025-03", "2025-06"], current_attributes=True, **labels)
    assert any("leak" in str(warning.message) for warning in warned)
    frames = {
        "wide": data.wide(money_type="decimal"),
        "features": data.features(current_attributes=False),
        "training_set": training_set,
        "rejects": data.rejects(),
        "as_of": spark.sql(f"SELECT DATE '{data.as_of.isoformat()}' AS as_of"),
    }
    for name, frame in frames.items():
        frame.write.parquet(f"{folder}/{name}.parquet")
    data.release()
    try:
        churn_etl.load(spark, f"{tables}/nowhere")
    except churn_etl.ChurnError:
        return
    raise AssertionError("a missing table raised no ChurnError")


def run_script(script, *flags):
    sys.argv = [script, *flags]
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        assert stop.code == 0, sys.argv


if __name__ == "__main__":
    assert ".zip/" in churn_etl.__file__ and ".zip/" in data_gen.__file__
    session = SparkSession.builder.getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    for program, *arguments in json.loads(sys.argv[1]):
        if program == "api":
            call_api(session, *arguments)
        else:
            run_script(program, *arguments)
