"""Puts a draft's questions to the user in a terminal, with numbered choices.

The draft is the churn.toml so far. A `Blank` is the question about one of its keys, and an `Option`
is an answer. `Conditions` are a value for the key `where`: SQL conditions that a row must all meet.
"""

from collections.abc import Callable, Sequence

from churn_etl.engine.progress import say
from churn_etl.init.draft import Answers, Blank, Conditions, Draft, Option, blanks, toml
from churn_etl.init.words import tomllib


def interview(draft_with: Callable[[Answers], Draft]) -> Draft:
    """Returns the draft once each question has been answered or skipped.

    `draft_with` makes a draft from the answers so far. It is called again after each answer, which
    may settle other questions or raise new ones.
    """
    answers: dict[str, dict[str, Option]] = {}
    asked: set[tuple[str, str]] = set()
    draft = draft_with(answers)
    while questions := [
        (heading, key, blank)
        for heading, keys in draft.parts.items()
        for key, blank in blanks(keys).items()
        if (heading, key) not in asked
    ]:
        heading, key, blank = questions[0]
        asked.add((heading, key))
        try:
            answer = _ask(f"{heading}.{key}" if heading else key, blank)
        except EOFError:
            break
        if answer:
            answers.setdefault(heading, {})[key] = answer
            draft = draft_with(answers)
        elif key == "path":
            # The section's other questions are about the table that was not chosen.
            asked |= {(heading, other) for other in draft.parts[heading]}
    return draft


def _ask(name: str, blank: Blank) -> Option | None:
    """Returns the user's answer to one question, or None if they leave it blank."""
    options = blank.options
    lines = [f"\n{name}: {blank.question}", *(f"  {line}" for line in blank.details)]
    lines += (f"  {at}. {each.label or toml(each.value)}" for at, each in enumerate(options, 1))
    say("\n".join(lines), result=True)
    several = ", or several" if any(isinstance(each.value, Conditions) for each in options) else ""
    own_value = "" if blank.is_closed else ", or = and a value"
    how = f"a number{several}{own_value}" if options else "the value"
    while reply := input(f"Type {how}. Enter leaves it blank: ").strip():
        try:
            if (reply.startswith("=") and not blank.is_closed) or not options:
                return Option(tomllib.loads(f"value = {reply.removeprefix('=')}")["value"])
            numbered = {str(at): option for at, option in enumerate(options, 1)}
            return _combined([numbered[word] for word in reply.replace(",", " ").split()])
        except tomllib.TOMLDecodeError:
            say('Write the value as churn.toml would: 45, "a name" or { EUR = 1.08 }.', result=True)
        except (KeyError, IndexError):
            say(f"Choose from 1 to {len(options)}.", result=True)
        except ValueError as error:
            say(str(error), result=True)
    return None


def _combined(options: Sequence[Option]) -> Option:
    """Returns one answer with the conditions of all these, and the other keys that they `also` set.

    Several answers combine only if all are `Conditions`, and no two set the same key. Otherwise
    this raises a ValueError.
    """
    if len(options) < 2:
        return options[0]
    also = [item for option in options for item in option.also.items()]
    if len(dict(also)) < len(also) or not all(isinstance(o.value, Conditions) for o in options):
        raise ValueError("Those answers rule each other out.")
    conditions = dict.fromkeys(condition for option in options for condition in option.value)
    return Option(Conditions(conditions), also=dict(also))
