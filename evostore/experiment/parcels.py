"""Plans on their way to another process, which may be on another machine."""

import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import cloudpickle

from evostore.engines.setup import Plan
from evostore.fingerprint import modules_within
from evostore.own import Own


def parcel(plans: Sequence[Plan]) -> bytes | None:
    """The pickled plans, or None if something in them cannot leave this process."""
    try:
        with ExitStack() as stack:
            parts = own_parts(plans)
            for part in parts:  # The receiver takes the state that it gets for that of the label.
                stack.enter_context(part.snapshot.preserve_current_state())
                part.snapshot.restore_state()
            return bytes(cloudpickle.dumps((plans, {part.fingerprint() for part in parts})))
    except (TypeError, ValueError, RuntimeError, AttributeError, pickle.PicklingError):
        return None


def unpack(packed: bytes) -> Sequence[Plan] | None:
    """None if the code here is not the code that was sent."""
    # A function that travels by its name is imported anew, perhaps from a file edited since.
    plans, states = pickle.loads(packed)
    return plans if {part.state for part in own_parts(plans)} == states else None


@contextmanager
def with_own_modules(plans: Sequence[Plan]) -> Iterator[None]:
    """Makes a parcel hold what it uses of the user's modules, which another machine lacks."""
    names = {name for part in own_parts(plans) for name in modules_within(part.function)}
    with ExitStack() as stack:
        for name in names & sys.modules.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


def own_parts(plans: Sequence[Plan]) -> set[Own]:
    parts = {part for plan in plans for part in plan.functions}
    return {part for part in parts if isinstance(part, Own)}
