"""Starts a Sail server that only this process can use.

Sail has no authentication and no Unix socket, and it runs any Python that a client sends. So we
open one connection, close the server's port, and check that nobody else connected in between.
"""

import json
import os
import socket
import stat
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, cast

import grpc
from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession
from pyspark.sql.connect import client, session

from churn_etl.engine.auto import memory_bytes
from churn_etl.engine.failures import MEMORY_SETTING
from churn_etl.errors import ChurnError, Unsupported

Address = tuple[str, int]
# Sail runs with PySpark 4, and types are checked against PySpark 3, which lacks this class.
_ChannelBuilder: Any = cast(Any, client).DefaultChannelBuilder

# gRPC reads the largest 32-bit number as "never".
_NEVER = 2**31 - 1
_CHANNEL_OPTIONS = [
    # A closed port takes no second connection, so the first must last.
    ("grpc.client_idle_timeout_ms", _NEVER),
    ("grpc.enable_http_proxy", 0),
    # Accept only uncompressed answers. Sail would gzip them, which takes longer than most queries.
    ("grpc.compression_enabled_algorithms_bitset", 1),
]
# These override the environment. In any mode but local, Sail opens more ports for its workers. The
# one session must not time out, however long it is idle.
_SERVER_SETTINGS = {"SAIL_MODE": "local", "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(365 * 86400)}
_CONNECT_SECONDS = 60


class _Endpoint(NamedTuple):
    """One of this process's TCP sockets. A listening socket has no peer."""

    descriptor: int
    local: Address
    peer: Address | None


class _OneChannel(_ChannelBuilder):  # type: ignore[misc]
    """Gives PySpark one gRPC channel, which `connect` opens before the server's port is closed."""

    def __init__(self, address: Address) -> None:
        super().__init__(f"sc://{address[0]}:{address[1]}", _CHANNEL_OPTIONS)
        self._channel = self._insecure_channel(self.endpoint)

    def connect(self) -> None:
        """Opens the connection now, with a health check. gRPC would wait for the first call."""
        self._channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=_CONNECT_SECONDS)

    def toChannel(self) -> grpc.Channel:
        return self._channel


@contextmanager
def private_session(scratch: str) -> Iterator[SparkSession]:
    """Yields the only session of a new Sail server, which spills into the folder `scratch`.

    Raises `ChurnError` if another process connected while the port was open, and `Unsupported` if
    the port cannot be closed. The server stops when the block ends.
    """
    # Sail's memory pool does not count all that Sail holds, so its limit is half of the memory.
    defaults = {
        "SAIL_RUNTIME__MEMORY_POOL__TYPE": "greedy",
        MEMORY_SETTING: str(memory_bytes() // 2),
        "SAIL_RUNTIME__TEMPORARY_FILES__PATHS": json.dumps([scratch], ensure_ascii=False),
    }
    unset = {name: value for name, value in defaults.items() if name not in os.environ}
    # While this is set, PySpark's functions build Connect plans, and classic Spark cannot start.
    client_settings = {"SPARK_CONNECT_MODE_ENABLED": "1"}
    with _environment(unset | _SERVER_SETTINGS | client_settings), ExitStack() as ending:
        server = SparkConnectServer()
        with _unreachable_listener() as substitute:
            started_at = time.time()
            server.start()
            ending.callback(server.stop)
            address = server.listening_address
            channel = _OneChannel(address)
            ending.callback(channel.toChannel().close)
            channel.connect()
            _close_port(address, substitute)
        spark = cast(Any, session.SparkSession.builder).channelBuilder(channel).create()
        ending.callback(spark.stop)
        # If the connection ever breaks, PySpark would try the closed port for ten minutes.
        spark.client.set_retry_policies([])
        # Check the connections first. A client that hung up before that check has left a session
        # behind, which the second check finds.
        if _disconnect_strangers(address) or _had_other_sessions(spark, started_at):
            raise ChurnError(
                "Another process connected to Sail as it started, so the run stopped before it"
                " read any data.\nFind out what connects to new local ports on this machine, or"
                " pass --engine spark."
            )
        yield spark


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets these environment variables for the block, and then puts back what was there."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def _unreachable_listener() -> socket.socket:
    """Returns a listening socket that no process can connect to, to take the place of Sail's.

    It is a Unix socket whose file has been deleted. It must listen, because otherwise `accept`
    would fail at once, and Sail would retry for ever.
    """
    listener = socket.socket(socket.AF_UNIX)
    # The path of a socket is limited to about 100 characters, which TMPDIR may exceed.
    for parent in (None, "/tmp"):
        with suppress(OSError), tempfile.TemporaryDirectory(dir=parent) as folder:
            listener.bind(f"{folder}/s")
            listener.listen()
            listener.setblocking(False)
            return listener
    listener.close()
    raise Unsupported("Sail's port cannot be closed: no socket can be made in TMPDIR or /tmp")


def _close_port(address: Address, substitute: socket.socket) -> None:
    """Closes Sail's listening socket, by making its file descriptor refer to `substitute`.

    It then tries to connect to the port, and raises `Unsupported` unless that is refused.
    """
    for endpoint in _endpoints():
        if endpoint.local == address and endpoint.peer is None:
            os.dup2(substitute.fileno(), endpoint.descriptor, inheritable=False)
    try:
        socket.create_connection(address, timeout=_CONNECT_SECONDS).close()
    except ConnectionRefusedError:
        return
    except OSError:
        pass
    raise Unsupported("Sail's port cannot be closed to other processes on this system")


def _disconnect_strangers(address: Address) -> bool:
    """Ends the server's connections to other processes. Returns whether there were any."""
    endpoints = _endpoints()
    ours = {endpoint.local for endpoint in endpoints if endpoint.peer == address}
    strangers = [each for each in endpoints if each.local == address and each.peer not in ours]
    for stranger in strangers:
        with suppress(OSError), _borrowed(stranger.descriptor) as connection:
            connection.shutdown(socket.SHUT_RDWR)
    return bool(strangers)


def _had_other_sessions(spark: Any, since: float) -> bool:
    """Whether another client has begun a session since that Unix time, even one now closed.

    Sail's table also holds the sessions of earlier servers in this process.
    """
    sessions = spark.sql(
        "SELECT session_id FROM system.session.sessions"
        f" WHERE unix_micros(created_at) >= {int(since * 1_000_000)}"
    )
    return any(row.session_id != spark.session_id for row in sessions.collect())


def _endpoints() -> list[_Endpoint]:
    """Returns this process's internet sockets. Linux and macOS list descriptors in /dev/fd."""
    endpoints = []
    # Other threads may close a descriptor meanwhile. An empty list leaves the port open, which
    # the caller notices.
    with suppress(OSError):
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                    endpoints += _endpoint_of(descriptor)
    return endpoints


def _endpoint_of(descriptor: int) -> list[_Endpoint]:
    """Returns a socket's addresses as a list of one, or no item if it is no internet socket."""
    with _borrowed(descriptor) as found:
        if found.family not in (socket.AF_INET, socket.AF_INET6):
            return []
        peer = None
        with suppress(OSError):
            peer = _as_ipv4(found.getpeername())
        return [_Endpoint(descriptor, _as_ipv4(found.getsockname()), peer)]


def _as_ipv4(name: Address) -> Address:
    """Returns a socket's host and port, with ::ffff:127.0.0.1 written as 127.0.0.1.

    gRPC's client uses an IPv6 socket, so the two ends of a connection spell one address
    differently.
    """
    return name[0].removeprefix("::ffff:"), name[1]


@contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.socket]:
    """Yields a socket object for a descriptor that stays open afterwards."""
    borrowed = socket.socket(fileno=descriptor)
    try:
        yield borrowed
    finally:
        borrowed.detach()
