"""Both programs on each other Spark, against those of the locked Spark 3.5."""

import json

import pytest

from deploy.local import etl_flags
from deploy.locations import ETL, GENERATOR
from tests.platforms.support.releases import PYTHON_FOR_SPARK, python_of
from tests.platforms.support.runs import COMPILED, POPULATION, assert_same_results

pytestmark = [pytest.mark.platform, pytest.mark.parametrize("version", PYTHON_FOR_SPARK)]


def test_etl_gives_the_reference_results(installation, reference, tmp_path, version):
    spark = installation.with_spark_of(python_of(version))
    output = tmp_path / "output"

    spark.run(ETL, etl_flags(reference.input, output), tmp_path, COMPILED)

    versions = json.loads((output / "manifest.json").read_text())["versions"]
    assert versions["spark"] == version
    assert versions["python"].startswith(f"{PYTHON_FOR_SPARK[version]}.")
    assert_same_results(reference.output, output)


def test_generated_csv_gives_the_reference_results(installation, reference, tmp_path, version):
    spark = installation.with_spark_of(python_of(version))
    tables, output = tmp_path / "tables", tmp_path / "output"

    spark.run(GENERATOR, [*POPULATION, "--output-kind=csv", "--output-prefix", tables], tmp_path)
    spark.run(ETL, [*etl_flags(tables, output), "--input-kind=csv"], tmp_path)

    assert_same_results(reference.output, output)
