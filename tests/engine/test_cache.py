import pytest

from churn_etl.engine.cache import Cache
from churn_etl.engine.classic import Checkpoints, suits_checkpoints
from churn_etl.engine.session import Session
from churn_etl.sql import numbers_from_one

LOCAL = {"spark.master": "local[2]"}


@pytest.mark.parametrize(
    ("settings", "size", "expected"),
    [
        (LOCAL, 256 << 20, True),
        ({"spark.master": "local", "spark.plugins": ""}, 0, True),
        (LOCAL, (256 << 20) + 1, False),
        ({"spark.master": "local-cluster[2,1,1024]"}, 0, False),
        ({"spark.master": "yarn"}, 0, False),
        ({"spark.master": "spark://localhost:7077"}, 0, False),
        ({**LOCAL, "spark.plugins": "com.nvidia.spark.SQLPlugin"}, 0, False),
        ({**LOCAL, "spark.sql.extensions": "some.Extensions"}, 0, False),
    ],
)
def test_checkpoints_are_for_small_runs_in_one_plain_process(settings, size, expected):
    assert suits_checkpoints(settings, size) is expected


@pytest.mark.parametrize("side_by_side", [False, True])
@pytest.mark.parametrize("checkpoints", [False, True])
def test_a_kept_frame_is_computed_once_and_then_freed(spark, checkpoints, side_by_side):
    held = spark.sparkContext._jsc.getPersistentRDDs
    before = set(held())
    cache = Checkpoints() if checkpoints else Cache()
    # New at each computation, unlike rand(), whose seed is fixed in the plan.
    fresh = numbers_from_one(spark, 3).selectExpr("reflect('java.util.UUID', 'randomUUID') AS id")
    kept = cache.checkpoint(fresh, read_side_by_side=side_by_side)
    assert kept.select("id").collect() == kept.where("id != ''").collect()
    assert len(set(held()) - before) == 1
    cache.release()
    assert set(held()) <= before


def test_cached_frames_that_stand_on_each_other_keep_a_small_plan(spark):
    held = spark.sparkContext._jsc.getPersistentRDDs
    before = set(held())
    cache = Session(spark).new_cache(1 << 40)
    rows = numbers_from_one(spark, 3).selectExpr("id", "id AS n").repartition("id")
    for _ in range(4):
        other = rows.selectExpr("id", "n AS m").hint("shuffle_hash")
        rows = cache.persist(rows.join(other, "id").selectExpr("id", "n + m AS n"))

    assert rows._jdf.queryExecution().analyzed().children().isEmpty()
    assert sorted(rows.collect()) == [(1, 16), (2, 32), (3, 48)]
    cache.release()
    assert set(held()) <= before


def test_a_frame_that_was_lent_is_not_cached_again_after_its_release(spark):
    held = spark.sparkContext._jsc.getPersistentRDDs
    before = set(held())
    cache = Session(spark).new_cache(1 << 40, lends_frames=True)
    rows = cache.persist(numbers_from_one(spark, 3))
    cache.release()

    assert rows.count() == 3
    assert set(held()) <= before


def test_a_cached_plan_is_not_adaptive_and_the_users_setting_stays(spark):
    session = Session(spark)
    session.pin({"spark.sql.adaptive.enabled": "true"})
    cache = session.new_cache(1 << 40)
    try:
        kept = cache.persist(numbers_from_one(spark, 10, 2).groupBy("id").count())
        cached = kept._jdf.queryExecution().optimizedPlan().cachedPlan()
        assert "AdaptiveSparkPlan" not in cached.toString()
        assert (kept.count(), spark.conf.get("spark.sql.adaptive.enabled")) == (10, "true")
    finally:
        cache.release()
        session.restore()


def test_later_tasks_are_not_sent_the_plan_of_a_detached_frame(spark):
    def sent_to_tasks(frame):
        later = frame.selectExpr("max(n) OVER (PARTITION BY id)")._jdf.queryExecution().toRdd()
        return bytes(spark._jvm.org.apache.commons.lang3.SerializationUtils.serialize(later))

    numbered = "concat('a landmark ', row_number() OVER (PARTITION BY id % 2 ORDER BY id)) AS n"
    rows = numbers_from_one(spark, 3).selectExpr("id", numbered)

    detached = Session(spark).engine.detached(rows)

    assert sorted(detached.collect()) == sorted(rows.collect())
    assert b"a landmark" in sent_to_tasks(rows)
    assert b"a landmark" not in sent_to_tasks(detached)


def test_a_frame_without_partitions_can_be_detached(spark):
    nothing = numbers_from_one(spark, 3).where("false")
    assert Session(spark).engine.detached(nothing).collect() == []
