"""The driver's record of one call: what is known, what is still to run, and when to give up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from ..core.arrays import Array
from ..core.columns import output_names
from ..core.names import numbers_in
from ..tables.missing import Missing
from .fills import check_missing
from .outcome import CRASH, Outcome
from .simulators import Simulator
from .storage.store import Store

_OUTAGE = 3  # consecutive unanswered runs; fewer may have crashed the server themselves


class SimulatorError(RuntimeError):
    """The first runs all failed, so the rest were not made."""


class Ledger:
    """Holds each row's outcome, and commits it to the store where there is one."""

    def __init__(
        self,
        X: Array,
        simulator: Simulator,
        store: Store | None,
        retry_failed: bool,
        stop_after: int | None,
        missing: Missing,
    ) -> None:
        self.X, self.store, self.stop_after = X, store, stop_after
        self.header = store.header if store else {}
        self.declared, self.missing = simulator.outputs, missing
        check_missing(missing, self.outputs)
        self.keys = store.keys(X, simulator.layout) if store else []
        found = {row: store.find(key) for row, key in enumerate(self.keys)} if store else {}
        self.outcomes = {
            row: outcome
            for row, outcome in found.items()
            if outcome and outcome.is_reused(retry_failed)
        }
        self.reused = len(self.outcomes)
        self.to_run = [row for row in range(len(X)) if row not in self.outcomes]
        # Unanswered rows go last: if one of them brings the server down, the others still run.
        self.to_run.sort(key=lambda row: bool((old := found.get(row)) and old.pending))
        self.unanswered: dict[int, str] = {}
        self._streak = 0
        # Retries of stored failures do not count towards `stop_after`.
        untried = [row for row in self.to_run if not (old := found.get(row)) or old.again]
        self._first = untried[:stop_after] if stop_after and len(untried) >= stop_after else []
        if store:
            store.plan([self.keys[row] for row in self.to_run] if self.to_run[1:] else [])

    @property
    def outputs(self) -> Sequence[str]:
        """The outputs' names: those of the first run that succeeded."""
        return list(self.header.get("outputs") or self.declared or [])

    @property
    def outage(self) -> bool:
        """Whether the simulator seems out of reach for every row, so that none should start."""
        return self._streak >= _OUTAGE

    def untried(self) -> list[int]:
        """The rows that this call has still to run."""
        tried = self.outcomes.keys() | self.unanswered.keys()
        return [] if self.outage else [row for row in self.to_run if row not in tried]

    def record(self, row: int, outcome: Outcome) -> None:
        """Keep a finished run, or note that it stays pending."""
        if outcome.values is not None:
            outcome = self._aligned(outcome, outcome.values)
        if outcome.reason.startswith(CRASH):
            self.header["crashed"] = True
        if self.store:
            try:
                self.store.save([(self.keys[row], outcome)])
            except Exception as error:
                gave = outcome.values or outcome.reason
                error.add_note(f"Row {row} finished but is not stored; it gave {gave!r:.2000}.")
                raise
        self._streak = self._streak + 1 if outcome.pending else 0
        if outcome.pending:
            self.unanswered[row] = outcome.reason
        else:
            self.outcomes[row] = outcome
        if not outcome.reason:
            self._first = []
            check_missing(self.missing, self.outputs)  # a function names them only by running

    def _aligned(self, outcome: Outcome, values: Sequence[Any]) -> Outcome:
        names = list(outcome.names or output_names(len(values)))
        expected = self.header.setdefault("outputs", names)
        if expected == output_names(len(names)) and len(numbers_in(names)) == len(names):
            names = expected  # an older store holds no numeric labels
        if sorted(names) != sorted(expected):
            reason = f"the run gave the outputs {names!r:.200}, but others gave {expected!r:.200}"
            return Outcome(reason=reason, seconds=outcome.seconds)
        by_name = dict(zip(names, values))
        return replace(outcome, values=[by_name[name] for name in expected])

    def stop_if_all_failed(self) -> None:
        """Give up once the runs that were started first have all failed, and none has succeeded.

        The first to start, not the first to end: failures tend to be quicker than successes.
        """
        if not self._first or not all(row in self.outcomes for row in self._first):
            return
        if self.store:
            failed = [row for row in self.to_run if row in self.outcomes]
            self.store.save((self.keys[r], replace(self.outcomes[r], again=True)) for r in failed)
        reasons = "\n".join(f"  row {row}: {self.outcomes[row].reason}" for row in self._first)
        stderr = self.outcomes[self._first[-1]].stderr
        raise SimulatorError(
            f"The first {len(self._first)} runs all failed, so the rest were not made:\n{reasons}\n"
            + (f"The end of the last one's stderr:\n{stderr}\n" if stderr else "")
            + "Fix the cause and repeat the call, which tries these rows again. If they are "
            "meant to fail, give stop_after=None."
        )

    def fatal_rows(self) -> list[int]:
        """The row that an earlier driver was running in its own process when it died."""
        if not (self.store and self.store.marker.exists()):
            return []
        marked = self.store.marker.read_text(errors="replace")
        return [row for row in self.to_run if repr(self.keys[row]) == marked]

    @contextmanager
    def marking(self, row: int) -> Iterator[None]:
        """Write a marker file that remains only if this process dies inside the block."""
        if not self.store:
            yield
            return
        with suppress(OSError):  # a full disk is reported when the run is stored
            self.store.marker.write_text(repr(self.keys[row]), errors="replace")
        try:
            yield
        finally:
            self.store.marker.unlink(missing_ok=True)
