"""A Spark standalone master and two workers, each a process of its own."""

import contextlib
from dataclasses import dataclass

import psutil

from tests.platforms.support.servers import LOOPBACK, Process, free_ports, get_json
from tests.support.processes import QUICK_JVM


@dataclass(frozen=True)
class Cluster:
    settings: dict
    workers: list

    def kill_an_executor_that_holds_data(self, job):
        """Waits until one has written shuffle data and cached rows, and returns its id."""
        port = self.settings["spark.ui.port"]

        def holder():
            for application in get_json(port, "/api/v1/applications"):
                executors = get_json(port, f"/api/v1/applications/{application['id']}/executors")
                for executor in executors:
                    if executor["rddBlocks"] and executor["totalShuffleWrite"]:
                        return executor["id"]
            return None

        victim = job.wait_for(holder)
        (process,) = [
            child
            for worker in self.workers
            for child in psutil.Process(worker.popen.pid).children()
            if f"--executor-id {victim} " in _command_of(child)
        ]
        process.kill()
        return victim


def _command_of(process):
    """Empty for one that has ended, as the subshell that Spark's launcher leaves behind has."""
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return ""


@contextlib.contextmanager
def standalone_cluster(installation, folder):
    port, master_ui, driver_ui = free_ports(3)
    url = f"spark://{LOOPBACK}:{port}"
    environment = installation.environment | {"SPARK_DAEMON_JAVA_OPTS": QUICK_JVM}
    with contextlib.ExitStack() as stack:

        def start(name, main_class, *options):
            launcher = installation.spark_home / "bin" / "spark-class"
            command = [launcher, f"org.apache.spark.deploy.{main_class}", "--host", LOOPBACK]
            process = Process([*command, *options], folder / f"{name}.log", environment)
            return stack.enter_context(process)

        master = start("master", "master.Master", "--port", port, "--webui-port", master_ui)
        master.wait_for(lambda: get_json(master_ui, "/json/"))
        size = ("--cores", 1, "--memory", "2g", "--webui-port", 0)
        workers = [
            start(name, "worker.Worker", *size, "--work-dir", folder / name, url)
            for name in ("worker-1", "worker-2")
        ]
        master.wait_for(lambda: get_json(master_ui, "/json/")["aliveworkers"] == 2)
        settings = {
            "spark.master": url,
            "spark.executor.cores": "1",
            "spark.ui.enabled": "true",
            "spark.ui.port": driver_ui,
            # Both executors take part from the first job on.
            "spark.cores.max": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
        }
        yield Cluster(settings, workers)
