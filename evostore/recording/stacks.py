"""Tells whether an object is in use, at no cost to those who use it."""

import sys
import threading
from traceback import walk_stack


def in_use_elsewhere(owner: object) -> bool:
    """Whether another thread is inside a method that the object's own module defines."""
    module = vars(sys.modules[type(owner).__module__])
    return any(
        frame.f_globals is module and frame.f_locals.get("self") is owner
        for thread, top in sys._current_frames().items()
        if thread != threading.get_ident()
        for frame, _ in walk_stack(top)
    )
