"""Has the plugin log whether it runs each operator on the GPU, and reads that log."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from deploy.profiles import Settings

# `*` runs on the GPU, `!` cannot, `@` could but its operator cannot, `#` is dropped from the plan,
# `$` is left on the CPU for cost, and `^` goes through the CPU bridge.
VERDICT = re.compile(r" *(?P<mark>[*!@#$^])(?P<kind>\w*) <(?P<name>[^>]*)> (?P<text>.*)")
NOT_ON_GPU = "!$^"
_REASON_CHARACTERS = 240


@dataclass(frozen=True, order=True)
class Fallback:
    name: str
    reason: str


@dataclass
class Verdicts:
    on_gpu: int = 0
    on_cpu: int = 0
    fallbacks: Counter[Fallback] = field(default_factory=Counter)

    @property
    def operators(self) -> int:
        return self.on_gpu + self.on_cpu


def logging_verdicts(settings: Settings, log: Path) -> Settings:
    """Returns the settings of a GPU profile, changed so that every verdict goes to `log`."""
    logging = Path(__file__).with_name("log4j2.properties")
    options = f' -Dlog4j2.configurationFile={logging.as_uri()} "-Dverdicts={log}"'
    return settings | {
        "spark.driver.extraJavaOptions": settings["spark.driver.extraJavaOptions"] + options,
        "spark.rapids.sql.explain": "ALL",
    }


def read_verdicts(log: str) -> Verdicts:
    """Counts operators; the fallbacks also name the expressions, scans and writes at fault."""
    verdicts = Verdicts()
    for line in filter(None, map(VERDICT.fullmatch, log.splitlines())):
        mark, name = line["mark"], line["name"]
        # An operator that the plugin does not know is logged without its kind.
        is_operator = line["kind"] == "Exec" or (not line["kind"] and name.endswith("Exec"))
        if is_operator and mark == "*":
            verdicts.on_gpu += 1
        elif is_operator and mark != "#":
            verdicts.on_cpu += 1
        if mark in NOT_ON_GPU or (is_operator and mark == "@"):
            verdicts.fallbacks[Fallback(name, _reason(line["text"]))] += 1
    return verdicts


def _reason(text: str) -> str:
    reason = text.rpartition("cannot run on GPU because ")[2]
    # Without the columns' ids, the same cause in two plans reads the same.
    return re.sub(r"#\d+L?", "", reason).strip()[:_REASON_CHARACTERS]
