"""A Spark standalone master and two workers, each a process of its own."""

import contextlib
import time
from dataclasses import dataclass

import psutil

from tests.platforms.support.servers import LOOPBACK, Process, free_ports, get_json
from tests.support.processes import QUICK_JVM

_UI_DELAY_SECONDS = 2


@dataclass(frozen=True)
class Cluster:
    settings: dict
    workers: list

    def kill_an_executor_that_holds_data(self, job):
        """Waits until one has cached rows and unread shuffle data, and returns its id."""

        def kill_one():
            if not self._holders():
                return None
            # A stage may end at any moment, so look again while no task can.
            with _suspended(self._executors()) as processes:
                time.sleep(_UI_DELAY_SECONDS)
                for victim in self._holders():
                    (process,) = [
                        p for p in processes if f"--executor-id {victim} " in _command_of(p)
                    ]
                    process.kill()
                    return victim
            return None

        return job.wait_for(kill_one)

    def _holders(self):
        """Of cached rows, and of output from a stage that is still running."""
        port = self.settings["spark.ui.port"]
        found = set()
        for application in get_json(port, "/api/v1/applications"):
            api = f"/api/v1/applications/{application['id']}"
            caching = {e["id"] for e in get_json(port, f"{api}/executors") if e["rddBlocks"]}
            for stage in get_json(port, f"{api}/stages?status=active&details=true"):
                for executor, done in stage["executorSummary"].items():
                    if executor in caching and done["succeededTasks"] and done["shuffleWrite"]:
                        found.add(executor)
        return found

    def _executors(self):
        children = [c for w in self.workers for c in psutil.Process(w.popen.pid).children()]
        return [child for child in children if "--executor-id" in _command_of(child)]


@contextlib.contextmanager
def _suspended(processes):
    try:
        for process in processes:
            process.suspend()
        yield processes
    finally:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()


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
            "spark.ui.liveUpdate.period": "0",
            # Both executors take part from the first job on.
            "spark.cores.max": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
        }
        yield Cluster(settings, workers)
