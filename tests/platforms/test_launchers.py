"""What the launchers print. No test here starts gcloud or reaches a server."""

import json
import shlex

import pytest

from deploy import jars, tuning
from deploy.dataproc import __main__ as dataproc
from deploy.failure import DeployError
from deploy.kubernetes import __main__ as kubernetes

SITE = ["--project=p", "--region=r", "--bucket=gs://b/"]


@pytest.fixture
def gcloud_command(capsys, monkeypatch):
    for variable in (dataproc.REQUIRED | dataproc.OPTIONAL).values():
        monkeypatch.delenv(variable, raising=False)

    def dry_run(step, *flags):
        assert dataproc.main([step, "--dry-run", *flags]) == 0
        return shlex.split(capsys.readouterr().out)

    return dry_run


@pytest.fixture
def application(capsys):
    def render(*flags):
        assert kubernetes.main(["--image=image", *flags]) == 0
        return json.loads(capsys.readouterr().out)["spec"]

    return render


def test_users_flags_come_after_ours(gcloud_command):
    command = gcloud_command("submit", "gpu", *SITE, "--", "--output-prefix=gs://c/my results/")

    assert command[command.index("--") + 1 :] == [
        "--input-prefix=gs://b/churn/input/",
        "--output-prefix=gs://b/churn/output/gpu/",
        "--output-prefix=gs://c/my results/",
    ]


def test_a_config_takes_the_place_of_the_input_prefix(gcloud_command):
    command = gcloud_command("submit", "cpu", *SITE, "--", "--config=gs://b/churn.toml")

    assert command[command.index("--") + 1 :] == [
        "--output-prefix=gs://b/churn/output/cpu/",
        "--config=gs://b/churn.toml",
    ]


def test_serverless_cpu_batch_asks_for_no_gpu(gcloud_command):
    command = gcloud_command("submit", "cpu", "--serverless", *SITE)

    assert command[:3] == ["gcloud", "dataproc", "batches"]
    assert "accelerator" not in " ".join(command)


def test_missing_site_is_a_usage_error(gcloud_command, capsys):
    with pytest.raises(SystemExit, match="2"):
        gcloud_command("upload")

    assert "--project, --region, --bucket" in capsys.readouterr().err


def test_history_server_needs_a_name(gcloud_command):
    with pytest.raises(DeployError, match="--history-server"):
        gcloud_command("create-history-server", *SITE)


def test_gpu_executors_get_a_gpu_a_toleration_and_discovery(application):
    spec = application("gpu-tuned", "--conf", "spark.executor.instances=2")

    assert spec["executor"]["gpu"] == {"name": "nvidia.com/gpu", "quantity": 1}
    assert spec["executor"]["tolerations"][0]["key"] == "nvidia.com/gpu"
    assert (spec["executor"]["instances"], spec["executor"]["memory"]) == (2, "16384m")
    assert "spark.executor.resource.gpu.discoveryScript" in spec["sparkConf"]
    assert ".spark355." in spec["sparkConf"]["spark.shuffle.manager"]


def test_celeborn_turns_dynamic_allocation_on_and_registers_gpu_classes_with_kryo(application):
    cpu, gpu = (application(profile, "--celeborn") for profile in ("cpu", "gpu"))

    assert cpu["sparkConf"]["spark.dynamicAllocation.enabled"] == "true"
    assert len(set(cpu["sparkConf"]["spark.celeborn.master.endpoints"].split(","))) == 3
    assert "gpu" not in cpu["executor"]
    assert "spark.kryo.registrator" in gpu["sparkConf"].keys() - cpu["sparkConf"].keys()


def test_only_eks_names_the_web_identity_provider(application):
    key = "spark.hadoop.fs.s3a.aws.credentials.provider"

    assert "WebIdentity" in application("cpu", "--eks")["sparkConf"][key]
    assert key not in application("cpu")["sparkConf"]


def test_size_that_is_no_number_is_named(application):
    with pytest.raises(DeployError, match=r"spark\.executor\.cores must be a whole number"):
        application("cpu", "--conf", "spark.executor.cores=many")


def test_malformed_coordinate_is_refused():
    with pytest.raises(DeployError, match="GROUP:ARTIFACT:VERSION"):
        jars.fetch("rapids")


def test_tools_say_how_to_get_an_event_log(tmp_path):
    with pytest.raises(DeployError, match="make event-log"):
        tuning.run_tool("qualify", tmp_path, tmp_path / "report")
