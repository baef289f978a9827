"""A run's staging folders, and the lease that lets only one run publish at a time.

A run writes its outputs to a staging folder, and *publishes* them by moving them into place.
Each staging folder lies beside the outputs, and holds:

- `new/`, the outputs that the run has written so far;
- `owner`, the run's machine and process id;
- `heartbeat`, which changes every few seconds while the run lives;
- `publishing`, while the run holds the lease or is asking for it.

A run takes the lease by writing `publishing` and then finding no such file of another run. That
needs no atomic rename and no common clock, only listings that show what has been written.
"""

import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from churn_etl.engine.paths import base_name, child, parent, shown
from churn_etl.engine.storage import Storage
from churn_etl.errors import StorageError

FOLDER_PREFIX = "_churn-etl-staging-"
HEARTBEAT_SECONDS = 3.0
# A run whose heartbeat has not changed for this long is taken for dead.
SILENCE_SECONDS = 30.0
LEASE_WAIT_SECONDS = 3600.0


def _process_space() -> str:
    """Returns an id of this machine and container. Runs that share it see each other's processes.

    Without Linux's /proc the id is random, so that other runs are judged by their heartbeat alone.
    """
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            return (
                f"{socket.gethostname()}/{boot.read().strip()}/{os.readlink('/proc/self/ns/pid')}"
            )
    except OSError:
        return uuid.uuid4().hex


def _is_running(process: str) -> bool:
    """Returns False if the process with this id is gone or a zombie, and True if in doubt."""
    try:
        with open(f"/proc/{process}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        pass
    try:
        # /proc may hide another user's processes. Signal 0 only tests whether one exists.
        os.kill(int(process), 0)
    except ProcessLookupError:
        return False
    except (OSError, ValueError):
        pass
    return True


class Staging:
    """One run's staging folders: one in each folder that will get outputs.

    `destinations` are the outputs' paths. Other runs that stage in those folders are
    **neighbours**.
    """

    def __init__(self, storage: Storage, destinations: Iterable[str]) -> None:
        self.run_id = uuid.uuid4().hex[:12]
        self._storage = storage
        self._parents = sorted({parent(path) for path in destinations})
        self._own = [child(folder, FOLDER_PREFIX + self.run_id) for folder in self._parents]
        self._space = _process_space()
        self._stopped = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        # For another run's folder: its last heartbeat, and when we first saw that one.
        self._heard: dict[str, tuple[bytes | None, float]] = {}
        self._seen_alive: set[str] = set()

    def open(self) -> None:
        """Creates the folders, starts the heartbeat, and deletes the folders of dead runs."""
        self._write_to_all("owner", f"{self._space} {os.getpid()}")
        self._heart.start()
        self._clear_dead_and_list_others()

    def close(self) -> None:
        """Stops the heartbeat, and deletes this run's staging folders."""
        self._stopped.set()
        if self._heart.is_alive():
            self._heart.join()
        for folder in self._own:
            self._storage.delete(folder)

    def path_for(self, destination: str) -> str:
        """Returns where to stage the output that will be published at `destination`."""
        folder = child(parent(destination), FOLDER_PREFIX + self.run_id)
        return f"{folder}/new/{base_name(destination)}"

    def confirm_ownership(self) -> None:
        """Raises if another run has cleared our folders, as it may after we were long paused."""
        if not all(self._storage.exists(f"{folder}/owner") for folder in self._own):
            raise StorageError(
                "This run was unresponsive, so another deleted its temporary files. Run it again."
            )

    @contextmanager
    def lease(self) -> Iterator[None]:
        """Waits until no other run is publishing, and keeps the others out during the block.

        It raises a StorageError after `LEASE_WAIT_SECONDS` of waiting.
        """
        deadline = time.monotonic() + LEASE_WAIT_SECONDS
        while True:
            self.confirm_ownership()
            self._write_to_all("publishing", "")
            holders = list(filter(self._may_hold_lease, self._clear_dead_and_list_others()))
            if not holders:
                break
            self._release()
            if time.monotonic() > deadline:
                raise StorageError(f"Another run is still publishing from {shown(holders[0])}.")
            # A random wait keeps two runs from asking at the same moment again.
            time.sleep(random.uniform(1, 2))
        try:
            yield
        finally:
            self._release()

    def clear_dead_neighbours(self) -> None:
        """Deletes dead runs' folders. Waits until each other run proves to be alive or dead."""
        while set(self._clear_dead_and_list_others()) - self._seen_alive:
            time.sleep(0.5)

    def _may_hold_lease(self, folder: str) -> bool:
        """Returns whether another run's folder has the `publishing` file, or cannot be checked."""
        try:
            return self._storage.exists(f"{folder}/publishing")
        except Exception:
            # The flag vanished as we asked, or the folder is closed to us. We will ask again.
            return True

    def _release(self) -> None:
        for folder in self._own:
            self._storage.delete(f"{folder}/publishing")

    def _write_to_all(self, name: str, text: str) -> None:
        for folder in self._own:
            self._storage.write(f"{folder}/{name}", text.encode())

    def _beat(self) -> None:
        """Rewrites the heartbeat until the run closes. This runs in its own thread."""
        while not self._stopped.wait(HEARTBEAT_SECONDS):
            # The run's own writes will report a storage fault.
            with suppress(Exception):
                self._write_to_all("heartbeat", uuid.uuid4().hex)

    def _clear_dead_and_list_others(self) -> list[str]:
        """Deletes the staging folders of dead runs, and returns those of all other runs."""
        living = []
        for folder in self._parents:
            for entry in self._storage.children(folder):
                if not entry.name.startswith(FOLDER_PREFIX) or entry.name.endswith(self.run_id):
                    continue
                if not self._is_dead(entry.path):
                    living.append(entry.path)
                    continue
                # Another user's folder may be closed to us. That must not fail this run.
                with suppress(Exception):
                    # `owner` goes first. If that run was only paused, it then stops, and does
                    # not publish its half-deleted files.
                    self._storage.delete(f"{entry.path}/owner")
                    self._storage.delete(entry.path)
        return living

    def _peek(self, path: str) -> bytes | None:
        """Returns the content of another run's file, or None if it is absent or cannot be read."""
        # Another run's file may change as we read it, or be closed to us.
        with suppress(Exception):
            return self._storage.read_if_present(path)
        return None

    def _is_dead(self, folder: str) -> bool:
        """Whether the folder's process has ended, or its heartbeat has stood still for too long.

        It also notes each heartbeat for the next call, and counts a run whose heartbeat has changed
        as seen alive.
        """
        owner = self._peek(f"{folder}/owner") or b""
        space, _, process = owner.decode(errors="replace").rpartition(" ")
        if space == self._space and not _is_running(process):
            return True
        beat, now = self._peek(f"{folder}/heartbeat"), time.monotonic()
        last_beat, since = self._heard.setdefault(folder, (beat, now))
        if beat == last_beat:
            return now - since > SILENCE_SECONDS
        self._heard[folder] = (beat, now)
        self._seen_alive.add(folder)
        return False
