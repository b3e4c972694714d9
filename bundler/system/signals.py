"""Makes a scheduler's SIGTERM and a dropped connection's SIGHUP unwind the program, as Ctrl-C does."""

from __future__ import annotations

import os
import signal
import sys
import threading
from contextlib import contextmanager
from typing import Callable, Iterator

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(KeyboardInterrupt):
    """A KeyboardInterrupt, so that whatever tidies up after Ctrl-C does so after these signals too."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.signal_number = signal_number


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Raise :class:`Terminated` inside the block. If it leaves the block, the signal ends the process after all.

    A signal that the program handles itself, or ignores as under nohup, is left alone.
    """
    taken_over = []
    if threading.current_thread() is threading.main_thread():
        taken_over = [number for number in _ENDING_SIGNALS if signal.getsignal(number) is signal.SIG_DFL]

    def handle_with(handler: signal.Handlers | Callable[[int, object], None]) -> None:
        for number in taken_over:
            signal.signal(number, handler)

    def unwind(number: int, _frame: object) -> None:
        # A hang-up arrives from the terminal and again from the shell. The second must not cut the tidying short.
        handle_with(signal.SIG_IGN)
        raise Terminated(number)

    def send_again(lost: sys.UnraisableHookArgs) -> None:
        # Python drops what is raised inside a __del__. The delay lets the signal arrive outside this hook.
        if isinstance(lost.exc_value, Terminated) and lost.exc_value.signal_number in taken_over:
            handle_with(unwind)
            threading.Timer(0.01, os.kill, (os.getpid(), lost.exc_value.signal_number)).start()
        else:
            earlier_hook(lost)

    earlier_hook = sys.unraisablehook
    if taken_over:
        sys.unraisablehook = send_again
    handle_with(unwind)
    try:
        yield
    except Terminated as error:
        if error.signal_number in taken_over:
            handle_with(signal.SIG_DFL)
            signal.raise_signal(error.signal_number)
        raise
    finally:
        handle_with(signal.SIG_DFL)
        if taken_over:
            sys.unraisablehook = earlier_hook
