"""What is timed, and which times are set against each other. Scenarios share equal jobs."""

from dataclasses import dataclass
from typing import NamedTuple

PROGRAMS = {
    "lab": "The lab's application",
    "ours": "churn-etl, wide and eda",
    "sail": "churn-etl run --engine sail, wide and eda",
    "command": "churn-etl run, wide and eda",
    "extra": "churn-etl, wide and eda, the extra profile",
    "all": "churn-etl, default groups",
    "sail-all": "churn-etl run --engine sail, default groups",
    "extra-all": "churn-etl, default groups, the extra profile",
    "forecast": "churn-etl, default groups and the forecast",
    "credulous": "churn-etl, default groups, without judging the delivery",
    "no-retention": "churn-etl, all but retention",
    "1-cutoff": "churn-etl, features, 1 cutoff",
    "12-cutoffs": "churn-etl, features, 12 cutoffs",
    "scores": "churn-etl, scores",
    "duckdb": "DuckDB",
    "floor": "DuckDB, movements and features",
    "generator": "Our generator",
    "lab-generator": "The lab's generator",
    "empty": "An empty Spark job",
    "demo": "churn-etl demo",
}
# Made by the lab's generator, with this --dup-times.
LAB_DATA = {"lab10": 10, "lab100": 100}
# Our built-in population, with this many customers.
POPULATIONS = {"70k": 70_000, "100k": 100_000, "700k": 700_000, "1m": 10**6, "7m": 7 * 10**6}
# The built-in software business, which is read through its churn.toml.
SAAS_DATA = {"saas100k": 100_000, "saas1m": 10**6}
POPULATIONS |= SAAS_DATA
LARGE_DATA = ("lab100", "700k", "1m", "7m", *SAAS_DATA)
NO_DATA = "none"


class Job(NamedTuple):
    program: str
    data: str = NO_DATA

    def __str__(self) -> str:
        return self.program if self.data == NO_DATA else f"{self.program}@{self.data}"

    @property
    def runner(self) -> str:
        """What runs it: "sail" for both "sail" and "sail-all"."""
        return self.program.removesuffix("-all")


class Ratio(NamedTuple):
    """The median time of `top` over that of `bottom`."""

    top: Job
    bottom: Job
    at_least: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Scenario:
    about: str
    ratios: tuple[Ratio, ...] = ()
    also: tuple[Job, ...] = ()

    @property
    def jobs(self) -> list[Job]:
        compared = (job for ratio in self.ratios for job in (ratio.bottom, ratio.top))
        return list(dict.fromkeys([*compared, *self.also]))


def _against_peers(data: str, target: float) -> tuple[Ratio, ...]:
    lab, ours = Job("lab", data), Job("ours", data)
    return (
        Ratio(lab, ours, at_least=target),
        Ratio(lab, Job("command", data)),
        Ratio(ours, Job("extra", data)),
        Ratio(ours, Job("duckdb", data)),
    )


def _growth(program: str) -> tuple[Ratio, ...]:
    steps = (("700k", "70k"), ("7m", "700k"))
    return tuple(Ratio(Job(program, big), Job(program, small), at_most=10) for big, small in steps)


# In the headline and in a scenario of their own.
_SAIL_TO_FLOOR = Ratio(Job("sail-all", "saas1m"), Job("floor", "saas1m"), at_most=8)
_SPARK_TO_FLOOR = Ratio(Job("all", "saas1m"), Job("floor", "saas1m"), at_most=20)
_SAIL_GROWTH = Ratio(Job("sail-all", "saas1m"), Job("sail-all", "saas100k"), at_most=11)
_SAIL_HISTORY = Ratio(Job("sail-all", "700k"), Job("sail", "700k"), at_most=2.5)
_SPARK_HISTORY = Ratio(Job("all", "7m"), Job("ours", "7m"), at_most=2.5)
_LAB_TO_SAIL = Ratio(Job("lab", "lab10"), Job("sail", "lab10"), at_least=70)

SCENARIOS = {
    "headline": Scenario(
        "The figures of docs/performance.md",
        (
            _SAIL_TO_FLOOR,
            _SPARK_TO_FLOOR,
            _SAIL_GROWTH,
            _SAIL_HISTORY,
            Ratio(Job("all", "700k"), Job("ours", "700k")),
            _SPARK_HISTORY,
            _LAB_TO_SAIL,
            Ratio(Job("lab", "lab10"), Job("ours", "lab10"), at_least=10),
            Ratio(Job("sail", "lab10"), Job("duckdb", "lab10")),
        ),
    ),
    "demo": Scenario("The demo, after set-up", (Ratio(Job("demo"), Job("empty"), at_most=8),)),
    "lab-size": Scenario(
        "The lab's size: its generator at --dup-times 10",
        (
            *_against_peers("lab10", 10),
            _LAB_TO_SAIL,
            Ratio(Job("sail", "lab10"), Job("duckdb", "lab10")),
            Ratio(Job("lab", "lab10"), Job("all", "lab10"), at_least=6),
            Ratio(Job("all", "lab10"), Job("credulous", "lab10"), at_most=1.05),
        ),
    ),
    "default-job": Scenario(
        "The default job on the software business, against a floor",
        (
            _SPARK_TO_FLOOR,
            _SAIL_TO_FLOOR,
            _SAIL_GROWTH,
            Ratio(Job("all", "saas100k"), Job("sail-all", "saas100k")),
            Ratio(Job("forecast", "saas1m"), Job("all", "saas1m"), at_most=1.2),
            Ratio(Job("all", "saas1m"), Job("extra-all", "saas1m")),
        ),
    ),
    "generator": Scenario(
        "The generators, on the Telco file at --dup-times 10",
        (Ratio(Job("lab-generator", "lab10"), Job("generator", "lab10"), at_least=2),),
    ),
    "retention": Scenario(
        "What retention adds",
        (Ratio(Job("all", "100k"), Job("no-retention", "100k"), at_most=1.25),),
    ),
    "cutoffs": Scenario(
        "Twelve cutoffs against one",
        (Ratio(Job("12-cutoffs", "100k"), Job("1-cutoff", "100k"), at_most=2),),
    ),
    "lab-size-x10": Scenario("Ten times the lab's size", _against_peers("lab100", 12)),
    "population": Scenario(
        "The built-in population",
        (
            *_against_peers("700k", 8),
            Ratio(Job("sail", "700k"), Job("duckdb", "700k"), at_most=2.5),
            Ratio(Job("all", "700k"), Job("ours", "700k")),
            _SAIL_HISTORY,
        ),
    ),
    "own-tables": Scenario(
        "Twelve cutoffs over a churn.toml: 5 and 50 million events",
        (Ratio(Job("12-cutoffs", "saas1m"), Job("12-cutoffs", "saas100k"), at_most=10),),
    ),
    "scores": Scenario(
        "Scores for a million customers, against their features and training set",
        (Ratio(Job("scores", "saas1m"), Job("12-cutoffs", "saas1m"), at_most=2),),
    ),
    "million": Scenario("Twelve cutoffs, a million customers", also=(Job("12-cutoffs", "1m"),)),
    "generator-growth": Scenario("The generator's growth", _growth("generator")),
    "growth": Scenario("The ETL's growth, with all outputs", _growth("all")),
    "seven-million": Scenario(
        "Against DuckDB at seven million customers",
        (
            Ratio(Job("ours", "7m"), Job("duckdb", "7m"), at_most=5),
            Ratio(Job("extra", "7m"), Job("duckdb", "7m")),
            _SPARK_HISTORY,
        ),
    ),
}
