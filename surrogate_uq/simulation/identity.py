"""Whether a store's runs are this simulator's."""

from collections.abc import Sequence

from .simulators import Simulator
from .storage.fingerprint import migrated_identity
from .storage.store import Store, StoreError


def compare(store: Store, simulator: Simulator, accept_changed: bool) -> bool:
    """Refuse another simulator's runs; else bring the header, in memory, up to date.

    Returns whether the store is another simulator's but holds no result, and so can start afresh.
    """
    header, names = store.header, list(simulator.layout.names)
    identity = simulator.identity(header.get("state", ()))
    if "identity" in header and not header.get("laws_marked"):
        header["identity"] = migrated_identity(header["identity"], identity)
    header["laws_marked"] = True
    changes = _changed(header.get("identity", {}), identity)
    if not changes:
        return False
    if "outputs" not in header:
        header.update(inputs=names, identity=simulator.identity(), state=[], crashed=False)
        return True
    inputs = _renamed(store, "inputs", names)
    outputs = _renamed(store, "outputs", simulator.outputs or header["outputs"])
    if not accept_changed:
        if inputs != header["inputs"]:
            changes = [f"the inputs' names, from {header['inputs']} to {inputs}"]
        listed = "; ".join(changes[:6]) + (f"; and {len(changes) - 6} more" if changes[6:] else "")
        raise StoreError(
            f"The runs in {store.path} were made with another simulator. What differs: {listed}. "
            "If the change cannot alter any result, repeat the call once with accept_changed=True "
            "(--accept-changed on the command line) to keep the runs. Otherwise give a new store."
        )
    header.update(inputs=inputs, outputs=outputs, identity=identity)
    return False


def note_state(store: Store, simulator: Simulator) -> None:
    """Leave out of the identity what the simulator changes by running: a counter, log or cache."""
    header = store.header
    if state := _changed(header["identity"], simulator.identity(header["state"])):
        header["state"] = sorted({*header["state"], *state})
        header["identity"] = simulator.identity(header["state"])


def _changed(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [part for part in before | now if before.get(part) != now.get(part)]


def _renamed(store: Store, side: str, names: Sequence[str]) -> list[str]:
    """The stored columns' new names: a name that stays keeps its column, the rest go in order."""
    stored = store.header[side]
    if len(stored) != len(names):
        raise StoreError(
            f"The runs in {store.path} have the {side} {stored}, but this simulator has "
            f"{list(names)}. Give a new store, or go back to the same number of {side}."
        )
    new = (name for name in names if name not in stored)
    return [name if name in names else next(new) for name in stored]
