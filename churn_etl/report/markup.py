"""HTML in which every string is text unless it was built here."""

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup that is already safe."""


def join(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(part) for part in parts))


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    """`class_` is written `class`, and `data_tip` is written `data-tip`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
    )
    return Html(f"<{name}{written}>{join(children)}</{name}>")


def note(text: str) -> Html:
    return tag("p", text, class_="note")


def section(anchor: str, title: str, *children: str) -> Html:
    return tag("section", tag("h2", title), *children, id=anchor)


def figure(title: str, unit: str, *children: str) -> Html:
    return tag("figure", tag("figcaption", tag("h3", title), note(unit)), *children)


def table(
    anchor: str, header: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "numbers"
) -> Html:
    """A row's first cell names it. A table that is too wide scrolls, so the page never does."""
    head = tag("tr", *(tag("th", name, scope="col") for name in header))
    body = (
        tag("tr", tag("th", name, scope="row"), *(tag("td", cell) for cell in cells))
        for name, *cells in rows
    )
    return scrolling(tag("table", tag("thead", head), tag("tbody", *body), id=anchor, class_=kind))


def scrolling(content: Html) -> Html:
    return tag("div", content, class_="scroll")


def folded(summary: str, *children: str) -> Html:
    return tag("details", tag("summary", summary), *children)
