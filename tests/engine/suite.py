"""Which tests run on which engine, by the start of their names below tests/."""

_ON_ALL = (
    "end_to_end/test_bad_rows.py",
    "end_to_end/test_lab_parity.py",
    "engine/test_any_engine.py",
    "history/",
    "ledger/",
    "own/",
    "suspect/",
    "telco/",
)
_WITHOUT_JVM = "engine/without_jvm/"
_ALSO = {
    "connect": (f"{_WITHOUT_JVM}test_connect.py",),
    "sail": (f"{_WITHOUT_JVM}test_sail.py",),
}
# These give Sail an input that it refuses.
_BUT = {"sail": (), "connect": ()}


def runs_on(engine, name):
    if engine == "spark":
        return not name.startswith(_WITHOUT_JVM)
    return name.startswith((*_ON_ALL, *_ALSO[engine])) and not name.startswith(_BUT[engine])
