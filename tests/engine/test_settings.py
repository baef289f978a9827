import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from churn_etl.api import _with_command_settings
from churn_etl.engine import rapids
from churn_etl.engine.classic import configured_cores, small_pages
from churn_etl.engine.session import Session
from churn_etl.engine.windows import first_rows
from churn_etl.sources.formats.table_formats import load_table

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


ALWAYS = ["csv", "json", "orc", "iceberg"]


def read_on_cpu(spark, settings, fit):
    def turned_off():
        name = "spark.rapids.sql.format.{}.read.enabled"
        return [k for k in (*ALWAYS, "parquet") if spark.conf.get(name.format(k), None) == "false"]

    session = Session(spark)
    session.settings = lambda: settings
    session.require_input("table", "parquet")
    fit(session)
    found = turned_off()
    session.restore()
    assert turned_off() == []
    return found


@pytest.mark.parametrize(
    ("settings", "codec", "tags", "on_cpu"),
    [
        (GPU, "zstd", {"org.apache.spark.version": "3.5.5"}, ALWAYS),
        (GPU, "lz4", {}, [*ALWAYS, "parquet"]),
        (GPU, "zstd", {"org.apache.spark.version": "2.4.8"}, [*ALWAYS, "parquet"]),
        (GPU, "zstd", {"org.apache.spark.legacyDateTime": ""}, [*ALWAYS, "parquet"]),
        ({}, "lz4", {}, []),
    ],
)
def test_what_the_gpu_would_misread_is_read_on_the_cpu(
    spark, tmp_path, settings, codec, tags, on_cpu
):
    pq.write_table(pa.table({"a": [1]}, metadata=tags), tmp_path / "t", compression=codec)

    found = read_on_cpu(spark, settings, lambda s: s.fit_to_parquet([f"file:{tmp_path}/t"]))

    assert found == on_cpu


@pytest.mark.parametrize(("codec", "on_cpu"), [("snappy", ALWAYS), ("lz4", [*ALWAYS, "parquet"])])
def test_so_are_the_files_of_a_catalogs_table(spark, tmp_path, codec, on_cpu):
    folder = tmp_path / "50% off"
    folder.mkdir()
    pq.write_table(pa.table({"a": [1]}), folder / "part.parquet", compression=codec)
    spark.read.parquet(str(folder)).createOrReplaceTempView("codecs")

    assert read_on_cpu(spark, GPU, lambda session: load_table(session, table="codecs")) == on_cpu


def test_the_api_pins_the_calendar_that_the_gpu_reads_from_the_session(spark):
    session = Session(spark)
    session.settings = lambda: GPU
    session.require_input("table", "parquet")
    modes = [
        spark.conf.get(f"spark.sql.parquet.{k}RebaseModeInRead") for k in ("datetime", "int96")
    ]
    session.restore()

    assert modes == ["CORRECTED", "CORRECTED"]


@pytest.mark.parametrize(("settings", "is_planned"), [({}, True), (GPU, False)])
def test_a_gpu_gets_no_plan_on_which_the_plugin_fails(spark, settings, is_planned):
    session = Session(spark)
    session.settings = lambda: settings
    session.pin({"spark.sql.adaptive.enabled": "true"})
    session.require_input("table", "parquet")
    rows = first_rows(spark.range(9).selectExpr("id", "id / 2 AS term"), ["term"], "id")
    plan = rows._jdf.queryExecution().executedPlan().toString()
    session.restore()

    assert ("WindowGroupLimit" in plan) == is_planned
    assert ("AdaptiveSparkPlan" in plan) == is_planned


def test_what_makes_an_if_wrong_on_a_gpu_runs_on_the_cpu(spark):
    session = Session(spark)
    session.settings = lambda: GPU
    session.require_input("table", "parquet")
    names = ("Floor", "Ceil", "RaiseError")
    on_gpu = [spark.conf.get(f"spark.rapids.sql.expression.{name}") for name in names]
    session.restore()

    assert on_gpu == ["false"] * 3


def test_each_later_call_of_the_api_has_the_gpus_settings_too(spark):
    session = Session(spark)
    session.settings = lambda: GPU
    with _with_command_settings(session):
        assert {name: spark.conf.get(name) for name in rapids.SAFE_PLANS} == rapids.SAFE_PLANS


def test_a_tasks_pages_can_hold_the_heap_and_off_heap_memory_keeps_sparks_own():
    assert small_pages({}, 8 << 30) == {"spark.buffer.pageSize": "1024k"}
    assert small_pages({}, (8 << 30) + 1) == {"spark.buffer.pageSize": "1025k"}
    assert small_pages({"spark.memory.offHeap.enabled": "True"}, 8 << 30) == {}
