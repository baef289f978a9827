import pytest

from churn_etl.cli.etl import build_parser
from churn_etl.cli.program import run_program
from churn_etl.engine.failures import is_damage


@pytest.mark.parametrize(
    ("cause", "expected"),
    [
        ("org.apache.parquet.io.ParquetDecodingException: Can not read value at 0", True),
        ("java.io.IOException: can not read class org.apache.parquet.format.PageHeader", True),
        ("java.io.EOFException: Unexpected end of input stream", True),
        ("org.apache.hadoop.fs.ChecksumException: Checksum error", True),
        ("java.io.IOException: incorrect header check", True),
        ("java.io.IOException: No space left on /out/cube-2.parquet", False),
        ("java.io.FileNotFoundException: /zip/workforce/t.parquet (Permission denied)", False),
        ("java.lang.OutOfMemoryError: Java heap space\n\tat org.apache.parquet.Reader.read", False),
    ],
)
def test_damage_is_known_by_its_cause_and_not_by_a_files_name(cause, expected):
    assert is_damage(RuntimeError(f"Job aborted\nCaused by: {cause}")) is expected


@pytest.mark.parametrize("level", ["OFF", "DEBUG"])
def test_a_hidden_secret_is_in_no_error(spark, capsys, level):
    secret = "hunter" + "2"

    def work(run):
        run.session.hide([secret, ""])
        raise RuntimeError(f"the password {secret} is wrong")

    assert run_program(build_parser(), [f"--log-level={level}"], "test", lambda _: work) == 1
    printed = capsys.readouterr().err
    assert "the password *** is wrong" in printed
    assert secret not in printed
