"""Makes the reference of the commands other than `run` from their argument parsers."""

from argparse import Action
from collections.abc import Sequence

from benchmarks import settings as benchmark
from benchmarks.scenarios import SCENARIOS
from churn_etl.cli import audit, init
from churn_etl.cli.flags import ETL_FLAGS
from data_gen import demo
from data_gen.options import build_parser
from deploy.kubernetes import __main__ as kubernetes
from tools.reference.settings import markdown_table


def blocks() -> dict[str, str]:
    """Returns each generated block of Markdown, by the NAME in its marker."""
    parsers = (
        init.build_parser(),
        audit.explain_parser(),
        audit.close_parser(),
        demo.build_parser(),
    )
    scenarios = [
        (f"`{name}`", scenario.about, ", ".join(f"`{job}`" for job in scenario.jobs))
        for name, scenario in SCENARIOS.items()
    ]
    return {
        "other commands": "\n".join(
            f"### `{parser.prog}`\n\n{parser.description}\n\n{_flag_table(parser._actions)}"
            for parser in parsers
        ),
        "generator flags": _generator_flags(),
        "kubernetes flags": _flag_table(kubernetes.build_parser()._actions),
        "benchmark options": _flag_table(benchmark.build_parser()._actions),
        "benchmark scenarios": markdown_table(("Scenario", "Times", "Jobs"), scenarios),
    }


def _generator_flags() -> str:
    """Returns the generator's own flags, and names those that mean what they mean for a run."""
    actions = build_parser()._actions
    shared = [action for action in actions if action.dest in ETL_FLAGS and action.dest != "as_of"]
    names = ", ".join(f"`{action.option_strings[0]}`" for action in shared)
    own = _flag_table([action for action in actions if action not in shared])
    return f"{own}\nIt also takes these [flags of a run](flags.md): {names}.\n"


def _flag_table(actions: Sequence[Action]) -> str:
    rows = []
    for action in actions:
        if action.dest not in ("help", "version"):
            value = action.metavar or "|".join(action.choices or [action.dest.upper()])
            usage = " ".join([*action.option_strings, *([] if action.nargs == 0 else [str(value)])])
            meaning = (action.help or "") % vars(action)
            rows.append((f"`{usage}`".replace("|", "/"), meaning))
    return markdown_table(("Argument", "Meaning"), rows)
