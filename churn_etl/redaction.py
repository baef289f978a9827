"""Keeps secrets out of everything that we print or write."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

HIDDEN = "***"

# A raw AWS secret key may hold slashes, so a password runs up to the "@".
_USER_INFO = re.compile(r"(?<=://)(?:[^/\s:@]*:(?!\d+/)[^\s@]*|[^/\s@]+)@")
# In Azure's abfss://container@account, the part before the @ is a container and no secret.
_CONTAINER_SCHEME = re.compile(r"(?:abfss?|wasbs?)://$")
_QUERY = re.compile(r"(://[^\s?]*)(?:\?|%3F)[^\s'\"]+")
# A JDBC url may have its properties after ; or : and no // at all. Any may be a secret, and may
# hold spaces and quotes, so all is hidden from the first of them to the end of the line.
_JDBC_LOGIN = re.compile(r"(?i)(jdbc:\S*?(?:[=?]|(?:thin|oci):(?!@))).+")
_JDBC_USER = re.compile(r"(?i)(jdbc:[\w:]*://)[^/\s:;@]*:(?!\d+[/;?,])[^@\n]*@")
_SECRET_NAME = re.compile(r"(?i)secret|passw|pwd|token|credential|key|auth|signature|\bsas\b")
# Nobody can list every name that a secret goes by, so only values known to be harmless are shown.
_HARMLESS_VALUE = re.compile(r"(?i)true|false|-?\d{1,4}(\.\d+)?|\d{1,12}([kmgt]b?|b|ms|s|min)")
_HARMLESS_NAME = re.compile(
    r"spark\.(master|app\.(name|id|startTime|submitTime)|plugins|serializer|submit\.deployMode"
    r"|(rapids|comet|celeborn|shuffle|dynamicAllocation|memory|kryo|eventLog|scheduler)\..*"
    r"|(driver|executor|task)\.(memory.*|cores|instances|resource\..*)"
    r"|sql\.(adaptive|files|shuffle|session|codegen|cache|ui|sources|optimizer|legacy)\..*"
    r"|sql\.(parquet\.\w+|extensions|autoBroadcastJoinThreshold|maxPlanStringLength))"
)


def redact(text: str) -> str:
    """Returns the text with the credentials and query strings of its URIs hidden.

    For example, s3a://key:secret@bucket/x?sig=1 becomes s3a://***@bucket/x?***.
    """

    def hide(match: re.Match[str]) -> str:
        names_container = _CONTAINER_SCHEME.search(text, 0, match.start()) and ":" not in match[0]
        return match[0] if names_container else f"{HIDDEN}@"

    without_logins = _JDBC_LOGIN.sub(rf"\1{HIDDEN}", _JDBC_USER.sub(rf"\1{HIDDEN}@", text))
    return _QUERY.sub(rf"\1?{HIDDEN}", _USER_INFO.sub(hide, without_logins))


def redact_all(value: Any) -> Any:
    """Returns nested lists and mappings with `redact` applied to each text value.

    Keys, numbers, booleans and None stay as they are. Any other value becomes text.
    """
    if isinstance(value, Mapping):
        return {key: redact_all(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_all(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    return redact(str(value))


def redact_setting(name: str, value: str) -> str:
    """Returns a Spark setting's value if it is known to be harmless, and otherwise ***."""
    harmless = _HARMLESS_NAME.fullmatch(name) or _HARMLESS_VALUE.fullmatch(value)
    return redact(value) if harmless and not _SECRET_NAME.search(name) else HIDDEN


def redact_values(text: str, settings: Mapping[str, str], secrets: Iterable[str] = ()) -> str:
    """Returns the text with `secrets`, secret settings' values and URIs' credentials hidden.

    A storage or database client may quote them in its error. `settings` are Spark's. One counts as
    secret if its name holds a word such as key or token, and its value has over five characters.
    """
    values = [v for name, v in settings.items() if _SECRET_NAME.search(name) and len(v) > 5]
    # Longest first, or a secret inside another would leave the rest of that one to be read.
    for secret in sorted([*secrets, *values], key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return redact(text)
