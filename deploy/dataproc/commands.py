"""Builds `gcloud` commands. Runs nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from deploy.failure import DeployError
from deploy.jars import RAPIDS_VERSION
from deploy.locations import ARCHIVE, ETL, GENERATOR
from deploy.profiles import Settings, load, without

IMAGE = "2.3-ubuntu22"
RUNTIME = "2.3"
SERVERLESS_SHUFFLE_MANAGER = "com.nvidia.spark.rapids.RapidsShuffleManager"
# The service works these out from the machine, and refuses a batch that names the overhead.
SET_BY_SERVERLESS = (
    "spark.executor.memoryOverhead",
    "spark.executor.resource.gpu.amount",
    "spark.task.resource.gpu.amount",
)

Command = list[str]


@dataclass(frozen=True)
class Site:
    """One user's place in Google Cloud."""

    project: str
    region: str
    bucket: str
    cluster: str
    history_server: str | None = None
    subnet: str | None = None
    service_account: str | None = None

    def uri(self, *names: str) -> str:
        return "/".join([f"gs://{self.bucket}", "churn", *names])

    @property
    def event_logs(self) -> str:
        return self.uri("events", "spark-job-history")

    @property
    def location_flags(self) -> list[str]:
        return [f"--project={self.project}", f"--region={self.region}"]

    @property
    def identity_flags(self) -> list[str]:
        flags = {"subnet": self.subnet, "service-account": self.service_account}
        return [f"--{name}={value}" for name, value in flags.items() if value]


def upload(site: Site) -> Command:
    files = map(str, (ARCHIVE, ETL, GENERATOR))
    return ["gcloud", "storage", "cp", *files, site.uri("code", ""), f"--project={site.project}"]


def download_event_logs(site: Site, folder: Path) -> Command:
    # Serverless batches log into a folder of their own, beside the clusters' one.
    logs = site.uri("*", "spark-job-history", "*")
    return ["gcloud", "storage", "cp", "-r", logs, f"{folder}/", f"--project={site.project}"]


def create_gpu_cluster(site: Site, workers: int) -> Command:
    action = f"gs://goog-dataproc-initialization-actions-{site.region}/spark-rapids/spark-rapids.sh"
    return [
        *_create_cluster(site, site.cluster, {"spark.eventLog.dir": site.event_logs}),
        "--master-machine-type=n1-standard-4",
        f"--num-workers={workers}",
        "--worker-machine-type=n1-standard-8",
        "--worker-accelerator=type=nvidia-tesla-t4,count=1",
        "--num-worker-local-ssds=1",
        f"--initialization-actions={action}",
        # It builds the driver, and its own tests allow it this long. The default is ten minutes.
        "--initialization-action-timeout=30m",
        f"--metadata=spark-rapids-version={RAPIDS_VERSION}",
        # The action installs a GPU driver that is not signed.
        "--no-shielded-secure-boot",
        # The action downloads that driver; since image 2.2 clusters have no way out by default.
        "--public-ip-address",
        "--optional-components=JUPYTER",
    ]


def create_history_server(site: Site) -> Command:
    if not site.history_server:
        raise DeployError("name the history server with --history-server or HISTORY_SERVER")
    logs = {"spark.history.fs.logDirectory": site.uri("*", "spark-job-history")}
    return [*_create_cluster(site, site.history_server, logs), "--single-node"]


def _create_cluster(site: Site, name: str, settings: Settings) -> Command:
    return [
        *("gcloud", "dataproc", "clusters", "create", name),
        *site.location_flags,
        *site.identity_flags,
        f"--image-version={IMAGE}",
        "--enable-component-gateway",
        _properties({f"spark:{key}": value for key, value in settings.items()}),
    ]


def submit_job(site: Site, script: Path, settings: Settings, flags: Sequence[str]) -> Command:
    where = [f"--cluster={site.cluster}"]
    return _submit("jobs", site, script, where, load("event-log") | settings, flags)


def submit_batch(site: Site, script: Path, settings: Settings, flags: Sequence[str]) -> Command:
    where = [f"--version={RUNTIME}", *site.identity_flags]
    if site.history_server:
        clusters = f"projects/{site.project}/regions/{site.region}/clusters"
        where.append(f"--history-server-cluster={clusters}/{site.history_server}")
    return _submit("batches", site, script, where, settings, flags)


def for_serverless(settings: Settings) -> Settings:
    if "spark.executor.resource.gpu.amount" not in settings:
        return settings
    settings = without(settings, *SET_BY_SERVERLESS) | load("serverless-gpu")
    if "RapidsShuffleManager" in settings.get("spark.shuffle.manager", ""):
        settings["spark.shuffle.manager"] = SERVERLESS_SHUFFLE_MANAGER
    return settings


def _submit(
    service: str,
    site: Site,
    script: Path,
    where: Sequence[str],
    settings: Settings,
    flags: Sequence[str],
) -> Command:
    return [
        *("gcloud", "dataproc", service, "submit", "pyspark", site.uri("code", script.name)),
        f"--py-files={site.uri('code', ARCHIVE.name)}",
        *site.location_flags,
        *where,
        _properties(settings),
        "--",
        *flags,
    ]


def _properties(settings: Mapping[str, str]) -> str:
    """gcloud splits at commas, unless the value starts by naming another separator."""
    pairs = [f"{key}={value}" for key, value in settings.items()]
    separator = ","
    while any(separator in pair for pair in pairs):
        separator = "#" if separator == "," else f"{separator}~"
    announcement = "" if separator == "," else f"^{separator}^"
    return f"--properties={announcement}{separator.join(pairs)}"
