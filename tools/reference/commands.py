"""Makes the reference of the commands other than `run` from their argument parsers."""

from argparse import Action, ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import suppress
from unittest.mock import patch

from benchmarks import settings as benchmark
from benchmarks.scenarios import SCENARIOS
from churn_etl.cli import audit, init
from churn_etl.cli.flags import ETL_FLAGS
from data_gen import demo
from data_gen.options import build_parser
from deploy.kubernetes import __main__ as kubernetes
from tools.reference.settings import markdown_table


class _Built(Exception):
    """Stops a command once it has built its parser."""


def blocks() -> dict[str, str]:
    """Returns each generated block of Markdown, by the NAME in its marker."""
    parsers = map(_parser_of, (init.init, audit.explain, audit.close, demo.demo))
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
        "kubernetes flags": _flag_table(_parser_of(kubernetes.main)._actions),
        "benchmark options": _flag_table(_parser_of(benchmark.parse)._actions),
        "benchmark scenarios": markdown_table(("Scenario", "Times", "Jobs"), scenarios),
    }


def _parser_of(command: Callable[[list[str]], object]) -> ArgumentParser:
    """Returns the parser that a command builds, without running the command."""
    stopping = patch.object(ArgumentParser, "parse_args", autospec=True, side_effect=_Built)
    with stopping as parse_args, suppress(_Built):
        command([])
    parser: ArgumentParser = parse_args.call_args.args[0]
    return parser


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
