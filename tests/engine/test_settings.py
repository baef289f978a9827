import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from churn_etl.engine import rapids
from churn_etl.engine.classic import configured_cores
from churn_etl.engine.session import Session

GPU = {"spark.plugins": "com.nvidia.spark.SQLPlugin"}
YARN = {"spark.master": "yarn", "spark.executor.cores": "8"}


@pytest.mark.parametrize(
    ("settings", "cores"),
    [
        ({**YARN, "spark.executor.instances": "4"}, 32),
        (
            {**YARN, "spark.executor.instances": "2", "spark.dynamicAllocation.minExecutors": "3"},
            24,
        ),
        ({**YARN, "spark.dynamicAllocation.maxExecutors": "10000"}, 0),
        ({**YARN, "spark.executor.instances": "4", "spark.default.parallelism": "5"}, 0),
        ({**YARN, "spark.executor.instances": "4", "spark.master": "local[2]"}, 0),
    ],
)
def test_executors_count_before_they_register(settings, cores):
    assert configured_cores(settings) == cores


def test_a_plugin_that_is_turned_off_gets_no_cache_serializer():
    assert "spark.sql.cache.serializer" in rapids.defaults_at_start(GPU)
    assert rapids.defaults_at_start({**GPU, "spark.rapids.sql.enabled": "False"}) == {}


@pytest.mark.parametrize(
    ("settings", "codec", "on_cpu"),
    [(GPU, "zstd", ["csv"]), (GPU, "lz4", ["csv", "parquet"]), ({}, "lz4", [])],
)
def test_what_the_gpu_would_misread_is_read_on_the_cpu(spark, tmp_path, settings, codec, on_cpu):
    def turned_off():
        name = "spark.rapids.sql.format.{}.read.enabled"
        return [k for k in ("csv", "parquet") if spark.conf.get(name.format(k), None) == "false"]

    pq.write_table(pa.table({"a": [1]}), tmp_path / "t", compression=codec)
    session = Session(spark)
    session.settings = lambda: settings
    session.require_input("table", "parquet")
    session.fit_to_parquet([f"file:{tmp_path}/t"])
    found = turned_off()
    session.restore()
    assert (found, turned_off()) == (on_cpu, [])
