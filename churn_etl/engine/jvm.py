"""Tunes a JVM that is already running, since spark-submit fixes its options before our code starts.

The JVM has a quick compiler and a slow, optimising one (C2). On few cores, C2 competes with the
job, and spends most of its time on Spark's planner. `gateway` is py4j's connection to the JVM.
"""

import json
import os
import re
from contextlib import suppress
from tempfile import NamedTemporaryFile
from typing import Any

# The Java classes that parse, plan, compile or ship a query. None of them runs for each row.
_PLANNING = (
    "org/antlr/*",
    "org/codehaus/*",
    *(
        f"org/apache/spark/sql/catalyst/{part}*"
        for part in ("analysis/", "optimizer/", "parser/", "plans/", "trees/")
    ),
    "org/apache/spark/sql/catalyst/expressions/codegen/Code*",
    "org/apache/spark/sql/internal/*",
    "org/apache/hadoop/conf/*",
    "org/apache/hadoop/io/Text",
    "org/apache/hadoop/io/WritableUtils",
    "com/ctc/*",
    "py4j/*",
    "java/io/Object*",
    "java/lang/ClassLoader",
    "java/net/URL*",
    "java/security/*",
    "java/util/jar/*",
    "java/util/zip/ZipFile*",
    "jdk/internal/loader/*",
    "jdk/internal/org/*",
    "sun/invoke/*",
)
# With more cores than this, the JVM has several optimising threads, and idle cores for them.
_FEW_CORES = 4
_COMPILER_OPTION = re.compile("Tiered|Compile|JVMCI|-Xint|-Xcomp")
_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "SPARK_SUBMIT_OPTS")


def options_in_environment() -> str:
    """Returns the options that environment variables would give to a new JVM."""
    return " ".join(os.environ.get(name, "") for name in _OPTION_VARIABLES)


def optimise_only_row_code(gateway: Any) -> None:
    """Keeps the optimising compiler off the planner, so that the loops over rows get it sooner."""
    _exclude(gateway, [f"{name}.*" for name in _PLANNING])


def optimise_nothing_more(gateway: Any) -> None:
    """Turns the optimising compiler off, for a run that will end before it has paid for itself."""
    _exclude(gateway, ["*.*"])


def _exclude(gateway: Any, methods: list[str]) -> None:
    """Bars the optimising compiler from methods that fit these patterns, such as "py4j/*.*".

    It does nothing on a machine with many cores, or if the user chose compiler options.
    """
    if (os.cpu_count() or 1) > _FEW_CORES:
        return
    # Java 8 has no directives. Without them a run is only slower.
    with suppress(Exception), NamedTemporaryFile("w", suffix=".json") as file:
        if _COMPILER_OPTION.search(_options(gateway)):
            return
        json.dump([{"match": methods, "c2": {"Exclude": True}}], file)
        file.flush()
        diagnostic_command(gateway, "compilerDirectivesAdd", file.name)


def keep_the_heap(gateway: Any) -> None:
    """Stops the G1 collector from shrinking the heap at start, only to grow it moments later."""
    with suppress(Exception):
        if "HeapFreeRatio" not in _options(gateway):
            diagnostic_command(gateway, "vmSetFlag", "MaxHeapFreeRatio", "100")


def heap_bytes(gateway: Any) -> int:
    """Returns the size to which the JVM's heap may grow."""
    return int(gateway.jvm.java.lang.Runtime.getRuntime().maxMemory())


def _options(gateway: Any) -> str:
    """Returns the options with which the running JVM was started, as one text."""
    runtime = gateway.jvm.java.lang.management.ManagementFactory.getRuntimeMXBean()
    return str(runtime.getInputArguments())


def diagnostic_command(gateway: Any, name: str, *words: str) -> str:
    """Runs a command of `jcmd` inside the JVM, and returns its output. A bare JRE has no jcmd.

    `name` is the command as Java's DiagnosticCommand MBean spells it, such as vmSetFlag for
    VM.set_flag. `words` are its arguments.
    """
    jvm = gateway.jvm

    def array(kind: Any, *items: Any) -> Any:
        made = gateway.new_array(kind, len(items))
        for at, item in enumerate(items):
            made[at] = item
        return made

    text, anything = jvm.java.lang.String, jvm.java.lang.Object
    arguments = array(
        anything,
        jvm.javax.management.ObjectName("com.sun.management:type=DiagnosticCommand"),
        name,
        array(anything, array(text, *words)),
        array(text, "[Ljava.lang.String;"),
    )
    # Call `invoke` through the MBeanServer interface, since Java may deny py4j access to the class
    # that implements it.
    methods = jvm.java.lang.Class.forName("javax.management.MBeanServer").getDeclaredMethods()
    invoke = next(method for method in methods if method.getName() == "invoke")
    server = jvm.java.lang.management.ManagementFactory.getPlatformMBeanServer()
    return str(invoke.invoke(server, arguments))
