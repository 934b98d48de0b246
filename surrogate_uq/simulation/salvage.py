"""Finished runs that no store holds, attached to the exception that ends the call."""

from ..core.runs import Runs

_WHERE = "in this error's .runs (at a prompt, sys.last_value.runs)."


def attach_runs(error: BaseException, runs: Runs, advice: str) -> None:
    """Set `error.runs` and say so, in place of what an inner call attached."""
    error.__notes__ = [note for note in getattr(error, "__notes__", ()) if _WHERE not in note]
    vars(error)["runs"] = runs
    if len(runs):
        error.add_note(f"The {len(runs) + len(runs.failed)} runs so far are {_WHERE} {advice}")
