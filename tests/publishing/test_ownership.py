"""What a run may replace. These need no engine."""

import json
import shutil
from contextlib import nullcontext

import pytest

from churn_etl import ChurnError
from churn_etl.engine.paths import refuse_overlaps
from churn_etl.errors import TooManyRejects
from churn_etl.outputs.run_metadata import timing_lines
from churn_etl.publishing.existing import Destination
from churn_etl.publishing.publication import Publication
from tests.publishing.publisher import LocalStorage, local_session, run
from tests.support.runs import snapshot

SPARKS_NAME = "part-00000-d2ef1f68-f9ae-4b06-bf90-11c80d5779ae-c000.snappy.parquet"


def put(path, text="mine"):
    if path.is_dir():
        shutil.rmtree(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def assert_refused(folder, *named, **options):
    before = snapshot(folder)
    with pytest.raises(ChurnError, match="--output-mode overwrite") as refusal:
        run(folder, **options)
    assert all(str(folder / name) in str(refusal.value) for name in named), refusal.value
    assert snapshot(folder) == before


def too_many_rejects():
    raise TooManyRejects("Too many.")


@pytest.mark.parametrize("after_a_run", [False, True])
@pytest.mark.parametrize("mode", [None, "append"])
@pytest.mark.parametrize(
    "name",
    [
        "page.html",
        "wide.parquet",
        "wide.parquet/notes.txt",
        "wide.parquet/_drafts/.notes",
        f"wide.parquet/{SPARKS_NAME}",
        "manifest.json",
        "rejects.parquet",
        "failed-rejects.parquet",
        "failed-rejects.parquet/notes.txt",
    ],
)
def test_a_users_file_is_replaced_only_when_overwrite_is_typed(tmp_path, name, mode, after_a_run):
    if after_a_run:
        run(tmp_path)
    put(tmp_path / name)
    assert_refused(tmp_path, name if after_a_run else name.split("/")[0], mode=mode)
    run(tmp_path, "overwrite")
    # Only a run with rejects, or one that blanks them, writes theirs.
    assert (b"mine" in snapshot(tmp_path).values()) == ("rejects" in name)


@pytest.mark.parametrize("then", [lambda: None, too_many_rejects])
def test_nor_is_one_that_appears_while_the_run_works(tmp_path, then):
    theirs = tmp_path / "failed-rejects.parquet"
    with pytest.raises(ChurnError, match="did not write"):
        run(tmp_path, meanwhile=lambda: (put(theirs), then()))
    assert snapshot(tmp_path) == {theirs.name: b"mine"}


def test_runs_of_other_outputs_and_places_take_turns_in_a_folder_that_moves(tmp_path):
    elsewhere, first = tmp_path / "elsewhere.txt", tmp_path / "first"
    assert run(first, files=[elsewhere]).stale_lines() == []
    assert run(first, tables=["other"]).stale_lines() == [
        f"Left by an earlier run, and not renewed: {elsewhere}, wide.parquet"
    ]
    moved = first.rename(tmp_path / "moved")
    put(moved / "wide.parquet/.DS_Store")
    assert "other.parquet, page.html" in run(moved, files=[elsewhere]).stale_lines()[0]


def test_a_failed_first_run_does_not_block_the_next(tmp_path):
    put(tmp_path / "failed-rejects.csv")
    for _ in range(2):
        with pytest.raises(ChurnError, match="rows are listed in"):
            run(tmp_path, meanwhile=too_many_rejects)
    run(tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"failed-rejects.csv", "manifest.json", "page.html", "wide.parquet"}


def test_a_manifest_without_fingerprints_vouches_for_what_it_lists(tmp_path):
    run(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    for output in manifest["outputs"]:
        del output["fingerprints"]
    put(tmp_path / "manifest.json", json.dumps(manifest))
    run(tmp_path, tables=["other"], files=[])
    put(tmp_path / "wide.parquet/notes.txt")
    assert_refused(tmp_path, "wide.parquet/notes.txt")
    (tmp_path / "wide.parquet/notes.txt").unlink()
    run(tmp_path)


def first_part(table):
    return min(table.glob("part-*"))


@pytest.mark.parametrize("table", ["wide", "churn_utils.etl"])
@pytest.mark.parametrize(
    "edit", [lambda old: old + b",called on Monday", lambda old: old.replace(b"ours", b"mine")]
)
def test_an_edited_part_file_is_protected(tmp_path, table, edit):
    run(tmp_path, tables=[table])
    part = first_part(tmp_path / f"{table}.parquet")
    part.write_bytes(edit(part.read_bytes()))
    # The protection outlasts a run of other outputs.
    run(tmp_path, tables=["other"])
    assert_refused(tmp_path, part, tables=[table])
    run(tmp_path, "overwrite", tables=[table])
    assert not part.exists()


def test_notes_in_a_failed_runs_rejects_are_protected(tmp_path):
    with pytest.raises(ChurnError, match="rows are listed in"):
        run(tmp_path, meanwhile=too_many_rejects)
    part = first_part(tmp_path / "failed-rejects.parquet")
    part.write_bytes(part.read_bytes() + b",asked the supplier")
    assert_refused(tmp_path, part)


def test_a_copy_of_the_results_counts_as_unedited(tmp_path):
    run(tmp_path / "first")
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copyfile)
    old = first_part(copy / "wide.parquet")
    run(copy)
    assert not old.exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("report.txt", timing_lines(1, 1.0, 1.0)),
        ("encodings.json", '{"categorical": {"gender": ["Female"]}}'),
    ],
)
def test_an_edited_file_is_protected_though_the_lab_writes_one_like_it(tmp_path, name, text):
    outputs = {"tables": ["churn_utils.etl"], "files": [name]}
    run(tmp_path, **outputs)
    put(tmp_path / name, f"{text}\nMy notes")
    assert_refused(tmp_path, name, **outputs)


def test_the_lab_and_churn_etl_can_take_turns_at_one_prefix(tmp_path):
    outputs = {"tables": ["churn_utils.etl"], "files": ["encodings.json"]}
    run(tmp_path, **outputs)
    shutil.rmtree(tmp_path / "churn_utils.etl.parquet")
    put(tmp_path / "churn_utils.etl.parquet" / SPARKS_NAME)
    put(tmp_path / "encodings.json", '{"categorical": {"gender": ["Female"]}}')
    run(tmp_path, **outputs)
    assert (tmp_path / "encodings.json").read_text() == "ours"


def test_the_labs_own_results_are_replaced(tmp_path, shared_data):
    folder = shutil.copytree(shared_data / "lab-scale-1/expected", tmp_path / "lab")
    put(folder / "report.txt", "Completed analytics pipeline (version 0.7)\n")
    outputs = {
        "tables": [path.stem for path in folder.glob("*.parquet")],
        "files": ["summary.json", "encodings.json", "report.txt"],
    }
    put(folder / "cube-2.parquet/notes.txt")
    assert_refused(folder, "cube-2.parquet/notes.txt", **outputs)
    (folder / "cube-2.parquet/notes.txt").unlink()
    run(folder, **outputs)
    assert (folder / "summary.json").read_text() == "ours"
    assert not (folder / "churn_utils.etl.parquet" / SPARKS_NAME).exists()


@pytest.mark.parametrize("mode", [None, "overwrite", "append"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:9],
        lambda text: text[:-9],
        lambda text: text.replace('"outputs"', '"outpost"'),
        lambda text: text.replace('"format_version": 1', '"format_version": 2'),
    ],
)
def test_a_damaged_manifest_is_an_error(tmp_path, mode, damage):
    run(tmp_path)
    put(tmp_path / "manifest.json", damage((tmp_path / "manifest.json").read_text()))
    assert_refused(tmp_path, "manifest.json", mode=mode)
    (tmp_path / "manifest.json").unlink()
    run(tmp_path, "overwrite")


@pytest.mark.parametrize("method", ["read", "entry"])
def test_so_is_one_that_the_storage_will_not_give(tmp_path, method):
    def failing(path, *rest):
        if path.endswith("manifest.json"):
            raise OSError("503 Slow Down")
        return getattr(LocalStorage(), method)(path, *rest)

    run(tmp_path)
    storage = LocalStorage()
    setattr(storage, method, failing)
    with pytest.raises((ChurnError, OSError), match="503 Slow Down"):
        run(tmp_path, "overwrite", storage=storage)


def test_an_append_goes_by_the_type_of_the_tables_own_run(tmp_path):
    wide = f"file:{tmp_path}/wide.csv"
    put(tmp_path / "wide.csv/part-0.csv", "amount\n1.50\n")

    def append(money_type):
        destination = Destination(str(tmp_path), "csv", "append", "", wide, money_type)
        return Publication(local_session(), destination, tables=[wide]).should_run()

    with pytest.raises(ChurnError, match="do not record their --money-type"):
        append("float")
    manifest = {"format_version": 1, "run_id": "1", "options": {"money_type": "decimal"}}
    put(tmp_path / "manifest.json", json.dumps(manifest | {"outputs": [{"path": "wide.csv"}]}))
    for _ in range(2):
        run(tmp_path, tables=["other"])
        with pytest.raises(ChurnError, match="Pass --money-type decimal"):
            append("float")
        assert append("decimal")


@pytest.mark.parametrize(
    ("source", "overlaps"),
    [
        ("out/customers*.csv", True),
        ("*/customers.{csv,json}", True),
        ("out/customers.csv/part-*", True),
        ("o*", True),
        ("link/cust*", True),
        ("linked", True),
        ("linked/*.csv", True),
        ("out/customers-*.csv", False),
        ("out/{plans,charges}.csv", False),
        ("*.csv", False),
    ],
)
def test_no_output_goes_where_a_pattern_or_a_link_leads(tmp_path, source, overlaps):
    for name in ("out", "linked"):
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("out")
    (tmp_path / "linked/today.csv").symlink_to("../out/customers.csv")
    outputs, inputs = [f"file:{tmp_path}/out/customers.csv"], [f"file:{tmp_path}/{source}"]
    with pytest.raises(ChurnError, match="overlaps the input") if overlaps else nullcontext():
        refuse_overlaps(outputs, inputs)


def test_a_uri_is_the_same_place_whatever_its_login_or_connector():
    refuse_overlaps(["gs://b/t.csv"], ["gs://b/t.csv2"])
    with pytest.raises(ChurnError, match="overlaps the input"):
        refuse_overlaps(["s3://b/t.csv"], ["s3a://key:secret@b/t.csv/in"])
