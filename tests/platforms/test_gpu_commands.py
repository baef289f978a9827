import json
from pathlib import Path

import duckdb
import pytest

from deploy.failure import DeployError
from deploy.gpu import audit, check
from deploy.gpu.verdicts import Fallback, read_verdicts
from deploy.results import differences

LOG = """
*Exec <DataWritingCommandExec> will run on GPU
  *Output <InsertIntoHadoopFsRelationCommand> will run on GPU
  !Exec <ProjectExec> cannot run on GPU because not all expressions can be replaced
    @Expression <Alias> add_months(day#7, 1) AS next#9 could run on GPU
      ! <AddMonths> add_months(day#7, 1) cannot run on GPU because no support for day#7
    #Exec <SortExec> could run on GPU but is going to be removed because of a hash join
      ! <RDDScanExec> cannot run on GPU because no support
"""


def test_operators_are_counted_and_expressions_only_named():
    verdicts = read_verdicts(LOG)

    assert (verdicts.on_gpu, verdicts.on_cpu) == (1, 2)
    assert set(verdicts.fallbacks) == {
        Fallback("ProjectExec", "not all expressions can be replaced"),
        Fallback("AddMonths", "no support for day"),
        Fallback("RDDScanExec", "no support"),
    }


def test_the_audit_prints_each_fallback_and_the_gpus_share(capsys):
    fallbacks = audit.report("ETL", read_verdicts(LOG))

    assert {fallback.name for fallback in fallbacks} == {"ProjectExec", "AddMonths", "RDDScanExec"}
    printed = capsys.readouterr().out
    assert "ETL: 1 of 3 operators on the GPU, 33.3%" in printed
    assert "1 x AddMonths: no support for day" in printed


def test_silence_from_the_plugin_is_no_pass():
    with pytest.raises(DeployError, match="nothing was audited"):
        audit.report("ETL", read_verdicts(""))


def test_gpu_check_without_a_driver_points_to_the_audit(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(DeployError, match="make gpu-audit"):
        check.main([])


def write_results(folder, count, mean):
    folder.mkdir(parents=True)
    duckdb.sql(f"SELECT {count} AS count").write_parquet(str(folder / "cube-2.parquet"))
    (folder / "summary.json").write_text(json.dumps({"means": [mean]}))
    (folder / "encodings.json").write_text("{}")
    return folder


@pytest.mark.parametrize(
    ("count", "mean", "different"),
    [(1, 0.1 + 0.2, []), (2, 0.3, ["cube-2"]), (1, 0.3001, ["summary.json"])],
)
def test_results_differ_by_more_than_a_doubles_last_bits(tmp_path, count, mean, different):
    cpu, gpu = write_results(tmp_path / "cpu", 1, 0.3), write_results(tmp_path / "gpu", count, mean)

    assert [line.partition(":")[0] for line in differences(cpu, gpu)] == different


def test_results_that_differ_are_a_fault_and_get_no_time(tmp_path, monkeypatch):
    def submit(script, flags, settings, folder):
        target = Path(flags[flags.index("--output-prefix") + 1])
        write_results(target, count=settings["count"], mean=0.3)
        (target / "manifest.json").write_text('{"stage_seconds": {"a step": 1}}')
        return 2.0

    monkeypatch.setattr(check, "submit", submit)
    (tmp_path / "telco-5").mkdir()
    run = check.Check(tmp_path, {"CPU": {"count": 1}, "GPU": {"count": 2}})

    printed = "\n".join(run.times(5))

    assert run.faults == ["5 telco customers"]
    assert "DIFFERENT: cube-2" in printed
    assert "a step" not in printed
