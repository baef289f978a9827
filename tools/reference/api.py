"""Makes the reference of the Python API's methods from their signatures and docstrings."""

import inspect
import textwrap
from collections.abc import Callable

from churn_etl.api import ChurnData, load
from churn_etl.outputs.catalog import output_named, small_tables
from tools.reference.settings import markdown_table


def blocks() -> dict[str, str]:
    """Returns the text of `load` and the table of `ChurnData`, by the NAME in their markers."""
    # A small table has a method even if the class does not name it.
    members = {name: (f"`{name}()`", output_named(name).about) for name in small_tables()}
    for name, member in vars(ChurnData).items():
        if not name.startswith("_"):
            usage = name if isinstance(member, property) else name + _parameters(member, skip=1)
            members[name] = (f"`{usage}`", " ".join(member.__doc__.split()))
    signature = textwrap.fill(f"load{_parameters(load)}", 100, subsequent_indent=" " * 5)
    return {
        "load": f"```python\n{signature}\n```\n\n{inspect.getdoc(load)}\n",
        "members": markdown_table(("Member", "Meaning"), sorted(members.values())),
    }


def _parameters(function: Callable[..., object], skip: int = 0) -> str:
    """Returns the parameters after the first `skip` in brackets, without their types."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))
