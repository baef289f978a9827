import pytest

from churn_etl.engine.paths import overlap, under


@pytest.mark.parametrize(
    ("prefix", "path"),
    [
        ("", "./a.json"),
        ("gs://b/out", "gs://b/out/a.json"),
        ("gs://b/out/", "gs://b/out/a.json"),
        ("out/may-", "out/may-a.json"),
        ("may_", "may_a.json"),
    ],
)
def test_prefixes(prefix, path):
    assert under(prefix, "a.json") == path


def test_overlap(tmp_path):
    assert overlap("gs://b/t.csv", "gs://b/t.csv/out")
    assert overlap("s3a://key:secret@b/t.csv/in", "s3a://b/t.csv")
    assert not overlap("gs://b/t.csv", "gs://b/t.csv2")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    assert overlap(f"file:{tmp_path}/link/t", f"file:{tmp_path}/real/t")
