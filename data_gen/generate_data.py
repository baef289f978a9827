"""The generator, for `spark-submit --py-files aux_etl_code_archive.zip`."""

import sys

# In syntax that any Python parses, and before an import that an old one fails on.
NEEDS = "Error: churn-etl needs Python 3.10 or later and Spark 3.3 or later, and this is "

if __name__ == "__main__":
    if sys.version_info[:2] < (3, 10):  # noqa: UP036
        found = "Python " + sys.version.split()[0]
        sys.exit(NEEDS + found + ".\nName a newer Python in PYSPARK_PYTHON.")

    import pyspark

    if [int(part) for part in pyspark.__version__.split(".")[:2]] < [3, 3]:
        sys.exit(NEEDS + "Spark " + pyspark.__version__ + ".")

    from churn_etl.cli.platforms import run_script
    from data_gen.cli import main
    from data_gen.options import build_parser

    run_script(main, build_parser())
