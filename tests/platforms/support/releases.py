"""The other Spark releases that we support, each in an environment of its own."""

import sys

from tests.platforms.support.installs import python_with

OUR_PYTHON = "{}.{}".format(*sys.version_info)
PYTHON_FOR_SPARK = {"3.3.4": "3.10", "4.0.2": OUR_PYTHON, "4.1.1": OUR_PYTHON, "4.3.0": OUR_PYTHON}


def python_of(spark_version):
    return python_with(PYTHON_FOR_SPARK[spark_version], f"pyspark=={spark_version}")
