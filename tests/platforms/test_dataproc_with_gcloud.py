"""The real gcloud sends each step to loopback; Google's own types then read the request."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from urllib.parse import quote

import pytest

from deploy.jars import RAPIDS_VERSION
from deploy.local import EVERY_OUTPUT
from deploy.locations import ARCHIVE, ETL, GENERATOR, ROOT
from deploy.profiles import for_one_machine, load, without
from tests.platforms.support.google_cloud import (
    BUCKET,
    dataproc_mock,
    gcloud_environment,
    storage_emulator,
)
from tests.platforms.support.installs import conda_programs
from tests.platforms.support.runs import POPULATION, assert_same_results
from tests.platforms.support.servers import get_json
from tools.archive import build

pytestmark = pytest.mark.platform

HOME = f"gs://{BUCKET}/churn"
GPU_SETTINGS = ("spark.plugins", "spark.rapids.", "spark.sql.cache.serializer")
SITE = {
    "PROJECT_ID": "my-project",
    "REGION": "us-central1",
    "BUCKET": BUCKET,
    "CLUSTER": "gpus",
    "HISTORY_SERVER": "history",
    "SUBNET": "spark-subnet",
    "SERVICE_ACCOUNT": "lab@my-project.iam.gserviceaccount.com",
}


class Cloud:
    def __init__(self, folder, mock, storage_port):
        self.mock, self.storage_port = mock, storage_port
        self.environment = gcloud_environment(folder, mock.server_port, storage_port)
        if not shutil.which("gcloud"):
            programs = conda_programs("google-cloud-sdk=588.0.0")
            self.environment["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"

    def run(self, *command):
        result = subprocess.run(
            list(map(str, command)),
            cwd=ROOT,
            env=os.environ | self.environment | SITE,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert self.mock.refused == []

    def step(self, *arguments):
        self.run(sys.executable, "-m", "deploy.dataproc", *arguments)

    def request(self, type_name, *arguments):
        """What the step posted. Parsing fails on a field or a value that the API lacks."""
        from google.cloud import dataproc_v1

        self.mock.posted.clear()
        self.step(*arguments)
        ((_, body),) = self.mock.posted
        return getattr(dataproc_v1, type_name).from_json(json.dumps(body))


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    with dataproc_mock() as mock, storage_emulator(folder) as storage_port:
        yield Cloud(folder, mock, storage_port)


def test_gpu_cluster_has_gpus_the_plugin_jupyter_and_event_logs(cloud):
    cluster = cloud.request("Cluster", "create-cluster", "--workers", "2")

    config = cluster.config
    (gpu,) = config.worker_config.accelerators
    assert (cluster.cluster_name, config.worker_config.num_instances) == ("gpus", 2)
    assert (gpu.accelerator_type_uri, gpu.accelerator_count) == ("nvidia-tesla-t4", 1)
    (action,) = config.initialization_actions
    assert action.executable_file.endswith("/spark-rapids.sh")
    assert action.execution_timeout.total_seconds() == 30 * 60
    assert config.gce_cluster_config.metadata["spark-rapids-version"] == RAPIDS_VERSION
    assert [part.name for part in config.software_config.optional_components] == ["JUPYTER"]
    assert config.gce_cluster_config.service_account == SITE["SERVICE_ACCOUNT"]
    logs = config.software_config.properties["spark:spark.eventLog.dir"]
    assert logs == f"{HOME}/events/spark-job-history"


def test_history_server_is_one_node_that_reads_every_log(cloud):
    cluster = cloud.request("Cluster", "create-history-server")

    assert cluster.cluster_name == "history"
    assert dict(cluster.config.software_config.properties) == {
        "dataproc:dataproc.allow.zero.workers": "true",
        "spark:spark.history.fs.logDirectory": f"{HOME}/*/spark-job-history",
    }


@pytest.mark.parametrize("profile", ["cpu", "gpu", "gpu-tuned"])
def test_job_carries_its_profile_unchanged(cloud, profile):
    awkward = "a,b=c #d"
    request = cloud.request("SubmitJobRequest", "submit", profile, "--conf", f"spark.x={awkward}")

    assert request.job.placement.cluster_name == "gpus"
    expected = load("event-log", profile) | {"spark.x": awkward}
    assert dict(request.job.pyspark_job.properties) == expected


def test_serverless_gpu_batch_keeps_to_the_services_rules(cloud):
    batch = cloud.request("Batch", "submit", "gpu-tuned", "--serverless")

    settings = batch.runtime_config.properties
    assert settings["spark.dataproc.executor.resource.accelerator.type"] == "l4"
    assert settings["spark.dataproc.executor.compute.tier"] == "premium"
    assert settings["spark.shuffle.manager"] == "com.nvidia.spark.rapids.RapidsShuffleManager"
    assert settings["spark.dataproc.driverEnv.LANG"] == "C.UTF-8"
    assert settings["spark.executorEnv.LANG"] == "C.UTF-8"
    assert not [key for key in settings if key.endswith(("memoryOverhead", "gpu.amount"))]
    history = batch.environment_config.peripherals_config.spark_history_server_config
    assert history.dataproc_cluster == "projects/my-project/regions/us-central1/clusters/history"


def test_event_logs_of_jobs_and_batches_come_down(cloud, tmp_path):
    for folder, name in [("events", "job-log"), ("batch-id", "batch-log")]:
        (tmp_path / name).write_text(name)
        cloud.run("gcloud", "storage", "cp", tmp_path / name, f"{HOME}/{folder}/spark-job-history/")

    cloud.step("download-logs", "--to", tmp_path / "logs")

    downloaded = {file.name: file.read_text() for file in (tmp_path / "logs").iterdir()}
    assert downloaded == {"job-log": "job-log", "batch-log": "batch-log"}


@pytest.fixture
def bucket(cloud, tmp_path):
    """A folder holding what `upload` put in the bucket."""
    build(ARCHIVE)
    cloud.step("upload")
    (tmp_path / "churn").mkdir()
    cloud.run("gcloud", "storage", "cp", "-r", f"{HOME}/code", tmp_path / "churn")
    return tmp_path


def test_upload_puts_the_three_files_in_the_bucket(cloud, bucket):
    listing = get_json(cloud.storage_port, f"/storage/v1/b/{BUCKET}/o?prefix={quote('churn/code')}")

    assert len(listing["items"]) == 3
    for file in (ARCHIVE, ETL, GENERATOR):
        assert (bucket / "churn" / "code" / file.name).read_bytes() == file.read_bytes()


def test_what_was_submitted_runs_and_gives_the_reference_results(
    cloud, bucket, installation, reference
):
    batch = cloud.request("Batch", "generate", "--serverless", "--", *POPULATION)
    flags = ["--coalesce-output=8", *EVERY_OUTPUT]
    job = cloud.request("SubmitJobRequest", "submit", "gpu", "--", *flags).job.pyspark_job

    def local(text):
        return text.replace(f"gs://{BUCKET}", str(bucket))

    for program, settings in [
        (batch.pyspark_batch, batch.runtime_config.properties),
        (job, job.properties),
    ]:
        settings = without(for_one_machine(dict(settings)), *GPU_SETTINGS)
        (archive,) = map(local, program.python_file_uris)
        settings["spark.eventLog.dir"] = str(bucket)
        script = local(program.main_python_file_uri)
        replace(installation, archive=archive).run(
            script, map(local, program.args), bucket, settings
        )

    assert_same_results(reference.output, bucket / "churn" / "output" / "gpu")
