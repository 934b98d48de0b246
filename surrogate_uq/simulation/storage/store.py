"""The run store: one SQLite file, in which each run is committed as it arrives.

The rollback journal, unlike a write-ahead log, works on network drives and leaves one file.
"""

import json
import numbers
import sqlite3
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ...core.arrays import Array
from ..outcome import UNANSWERED, Outcome
from ..rows import Layout

VERSION = 1
# Waiting for the disk costs many milliseconds a commit and guards only against a crash of the
# whole machine, so it starts once the runs in the store took this many seconds in all.
_SYNC_AFTER_SECONDS = 2.0
_APPLICATION = int.from_bytes(b"SUQr")
_SCHEMA = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE header (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,      -- the order in which the runs were asked for
    inputs TEXT NOT NULL,        -- JSON, in the order of the header's inputs
    replicate INTEGER NOT NULL,  -- 0, or which repeat of the same inputs this is
    outputs TEXT,                -- JSON; NULL for a run that failed or is still to do
    reason TEXT NOT NULL DEFAULT '',
    stderr TEXT NOT NULL DEFAULT '',
    again INTEGER NOT NULL DEFAULT 0,
    seconds REAL NOT NULL DEFAULT 0,
    UNIQUE (inputs, replicate)
);
COMMIT;
"""
_TAKE_LOCK = "PRAGMA journal_mode = OFF; BEGIN IMMEDIATE"
# A lock that is held, or ENOLCK, gives the first; ENOSYS and EOPNOTSUPP give the second.
_NO_LOCK = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_IOERR_LOCK)
_OUTCOME = "outputs, reason, stderr, again, seconds"
Key: TypeAlias = tuple[str, int]


class StoreError(ValueError):
    """A file is not a run store, or holds the runs of another simulator."""


def cell(label: Any) -> Any:
    """A category's label as the store holds it."""
    if isinstance(label, bool | np.bool_):
        return bool(label)
    return float(label) if isinstance(label, numbers.Real) else str(label)


class Store:
    """An open store. Changes to `header` are saved with the next write."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path, self._connection = path, connection
        self.marker = path.with_name(f".{path.name}.running")  # see Ledger.marking
        self._saved = dict(connection.execute("SELECT name, value FROM header"))
        self.header: dict[str, Any] = {k: json.loads(v) for k, v in self._saved.items()}

    def reread(self) -> dict[str, Any]:
        """The header as it now stands in the file."""
        return Store(self.path, self._connection).header

    def keys(self, X: Array, layout: Layout) -> list[Key]:
        """Each row's key: its exact values, and how many times they came before."""
        columns = dict(zip(layout.names, (X + 0.0).T.tolist()))  # + 0.0 turns -0.0 into 0.0
        for name, labels in layout.categories.items():
            cells = [cell(label) for label in labels]
            columns[name] = [cells[int(position)] for position in columns[name]]
        times: Counter[str] = Counter()
        keys = []
        for text in map(json.dumps, zip(*(columns[name] for name in self.header["inputs"]))):
            keys.append((text, times[text]))
            times[text] += 1
        return keys

    def find(self, key: Key) -> Outcome | None:
        """The outcome of the last try of a run."""
        query = f"SELECT {_OUTCOME} FROM runs WHERE inputs = ? AND replicate = ?"
        found = self._connection.execute(query, key).fetchone()
        return _outcome(*found) if found else None

    def everything(self, values: bool = True) -> list[tuple[list[Any], Outcome | None]]:
        """Each run's inputs and, unless it is pending, its outcome, in the order asked for.

        Without `values` the outputs, which may be long curves, are left empty.
        """
        empty = "CASE WHEN outputs NOT NULL THEN '[]' END"
        columns = _OUTCOME if values else _OUTCOME.replace("outputs", empty)
        rows = self._connection.execute(f"SELECT inputs, {columns} FROM runs ORDER BY id")
        tried = [(json.loads(inputs), _outcome(*rest)) for inputs, *rest in rows.fetchall()]
        return [(inputs, None if o and o.pending else o) for inputs, o in tried]

    def plan(self, keys: Sequence[Key]) -> None:
        """Note the runs to come, so that their order does not depend on which ends first."""
        self._write("INSERT OR IGNORE INTO runs (inputs, replicate) VALUES (?, ?)", keys)

    def save(self, finished: Iterable[tuple[Key, Outcome]] = ()) -> None:
        """Commit the header and these runs."""
        rows = [
            (
                *key,
                o.values and json.dumps(o.values),
                _text(o.reason),
                _text(o.stderr),
                o.again,
                o.seconds,
            )
            for key, o in finished
        ]
        self.header["seconds"] = self.header.get("seconds", 0) + sum(row[-1] for row in rows)
        new = ", ".join(f"excluded.{column}" for column in _OUTCOME.split(", "))
        self._write(
            f"INSERT INTO runs (inputs, replicate, {_OUTCOME}) VALUES (?, ?, ?, ?, ?, ?, ?) "
            f"ON CONFLICT (inputs, replicate) DO UPDATE SET ({_OUTCOME}) = ({new})",
            rows,
        )

    def forget_failures(self) -> None:
        """Drop the runs that gave no output."""
        self._write("DELETE FROM runs WHERE outputs IS NULL", [()])

    def forget_pending(self) -> None:
        """Drop the runs that were asked for and have not finished."""
        pending = "reason = '' OR (again AND instr(reason, ?) = 1)"
        self._write(f"DELETE FROM runs WHERE outputs IS NULL AND ({pending})", [(UNANSWERED,)])

    def _write(self, statement: str, rows: Sequence[Any]) -> None:
        header = {name: json.dumps(value) for name, value in self.header.items()}
        durable = self.header.get("seconds", 0) >= _SYNC_AFTER_SECONDS
        self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
        with self._connection:
            if changed := header.items() - self._saved.items():
                self._connection.executemany("REPLACE INTO header VALUES (?, ?)", sorted(changed))
            if rows:
                self._connection.executemany(statement, rows)
        self._saved = header


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()  # a file name can bring lone surrogates


def _outcome(
    outputs: str | None, reason: str, stderr: str, again: int, seconds: float
) -> Outcome | None:
    if outputs is None and not reason:
        return None
    return Outcome(json.loads(outputs or "null"), None, reason, stderr, bool(again), seconds)


@contextmanager
def opened(path: Path, write: bool = False) -> Iterator[Store]:
    """Open a store. One that is opened to write is created if need be, and has one driver."""
    if not (path.parent.is_dir() and not path.is_dir() if write else path.is_file()):
        advice = "give a file in a folder that exists" if write else "nothing has been run yet"
        raise FileNotFoundError(f"There is no run store {path}: {advice}.")
    lock = _driver_lock(path) if write else nullcontext()
    try:
        # A plain path, since SQLite refuses the URI of a Windows share. Not read-only, since a
        # reader too must be able to roll back what a killed driver left half written.
        with lock, closing(sqlite3.connect(path, timeout=2)) as connection:
            if _is_locked(connection, "PRAGMA schema_version"):
                _require_locks(path)
            connection.execute("PRAGMA busy_timeout = 600000")
            _check_format(path, connection, write)
            yield Store(path, connection)
    except sqlite3.OperationalError as error:
        raise OSError(
            f"Cannot use the run store {path}: {error}. Is the disk full, or the folder read-only? "
            "The runs stored so far are safe, and the same call goes on from them. "
            + " ".join(getattr(error, "__notes__", ()))
        ) from error
    except sqlite3.DatabaseError as error:
        raise StoreError(
            f"{path} is not a run store, or is damaged ({error}). Give another path."
        ) from error


def _check_format(path: Path, connection: sqlite3.Connection, write: bool) -> None:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    # SQLite takes a file of one byte for an empty database.
    if not (application or tables) and path.stat().st_size != 1:
        if not write:
            raise FileNotFoundError(f"The run store {path} is empty: nothing has been run yet.")
        connection.executescript(_SCHEMA)
    elif application != _APPLICATION:
        raise StoreError(f"{path} is not a run store of surrogate_uq. Give another path.")
    elif version != VERSION:
        raise StoreError(
            f"The run store {path} has format {version}, but this version of surrogate_uq reads "
            f"format {VERSION}. Upgrade surrogate_uq."
        )


@contextmanager
def _driver_lock(path: Path) -> Iterator[None]:
    """Wait for any other driver. The system frees the lock however its holder ends."""
    with closing(sqlite3.connect(path.with_name(f".{path.name}.lock"), timeout=0.2)) as lock:
        if _is_locked(lock, _TAKE_LOCK):
            _require_locks(path)
            print(f"Waiting for another process to finish with {path}.", file=sys.stderr)
            while _is_locked(lock, _TAKE_LOCK):
                time.sleep(0.2)
        yield


def _is_locked(connection: sqlite3.Connection, script: str) -> bool:
    """Run the script, and say whether it failed for want of a lock."""
    try:
        connection.executescript(script)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode not in _NO_LOCK:
            raise
        return True
    return False


def _require_locks(path: Path) -> None:
    """SQLite reports a file system without locks as busy, so try a file that nobody can hold."""
    probe = path.with_name(f".{uuid.uuid4().hex}.lock")
    try:
        with closing(sqlite3.connect(probe, timeout=1)) as connection:
            refused = _is_locked(connection, _TAKE_LOCK)
    finally:
        probe.unlink(missing_ok=True)
    if refused:
        raise OSError(
            f"Cannot use the run store {path}: its file system gives no locks, which protect the "
            "store from corruption. Put the store on one that does, such as a local disk or your "
            "home folder; a store can be moved there. A Command's workdir= may stay where it is."
        )
