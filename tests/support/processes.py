"""Running the two programs as users do, in processes of their own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ETL = ROOT / "main_analytics_app.py"
GENERATOR = ROOT / "data_gen" / "generate_data.py"
# Spark loads some 20,000 classes. These options skip verifying them, and the full collections that
# a growing metaspace would set off.
QUICK_LOADING = (
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:MetaspaceSize=512m"
)
QUICK_JVM = (
    f"-XX:TieredStopAtLevel=1 -XX:+UseParallelGC -XX:ReservedCodeCacheSize=256m {QUICK_LOADING}"
)
if sys.platform == "linux":
    # Hadoop starts `chmod` for each file that it writes, and this needs no helper process.
    QUICK_JVM += " -Djdk.lang.Process.launchMechanism=VFORK"


def spark_environment():
    """Makes Spark use this interpreter, and listen on loopback only."""
    return {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
    }


def submit_command(archive, script, flags, spark_options=(), java_options=""):
    """A later option wins, so `spark_options` can name another master."""
    return [
        str(Path(sys.executable).parent / "spark-submit"),
        *("--master", "local[2]", "--conf", "spark.ui.enabled=false"),
        *("--driver-java-options", f"{QUICK_JVM} {java_options}"),
        *map(str, spark_options),
        *("--py-files", str(archive), str(script)),
        *map(str, flags),
    ]


def submit(archive, script, flags, *, cwd, spark_options=(), java_options=""):
    """Runs to the end. `spark-submit` merges the program's two streams, and so does this."""
    return subprocess.run(
        submit_command(archive, script, flags, spark_options, java_options),
        cwd=cwd,
        env={**os.environ, **spark_environment()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
