import pytest

from churn_etl.cli.etl import build_parser
from churn_etl.cli.program import run_program
from churn_etl.engine.failures import is_damage, is_storage_failure, remedy_for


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


@pytest.mark.parametrize(
    "word", ["quota", "QuotaExceeded", "Checksum", "Forbidden", "AccessDenied", "OutOfMemory"]
)
@pytest.mark.parametrize(
    "message",
    ["Cannot plan /data/{}/x.parquet", "Cannot plan s3a://{}/x", "No field `{}`", "Bad cell '{}'"],
)
def test_a_word_in_a_path_or_a_name_is_no_sign_of_a_cause(message, word):
    error = RuntimeError(message.format(word))
    assert (remedy_for(error), is_storage_failure(error)) == (None, False)


@pytest.mark.parametrize(
    ("cause", "remedy"),
    [
        ("Valid fields are quota, Checksum, Forbidden, Read-only", None),
        ("[Errno 122] Disk quota exceeded: '/out/x'", "storage is full"),
        ("DSQuotaExceededException: The DiskSpace quota of /out is exceeded", "storage is full"),
        ("java.io.FileNotFoundException: /quotas/x (Permission denied)", "may read and write"),
        ("java.nio.file.AccessDeniedException: s3a://quotas/x", "may read and write"),
        ("<Error><Code>AccessDenied</Code></Error>", "may read and write"),
        ("GoogleJsonResponseException: 403 Forbidden", "may read and write"),
        ("[Errno 30] Read-only file system: '/out'", "may read and write"),
        ("org.apache.hadoop.fs.ChecksumException: Checksum error: file:/x at 0", ".crc"),
        ("java.lang.OutOfMemoryError: Java heap space", "more memory"),
    ],
)
def test_a_remedy_is_known_by_the_systems_own_words(cause, remedy):
    found = remedy_for(RuntimeError(f"Job aborted\nCaused by: {cause}"))
    assert remedy in found if remedy else found is None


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
