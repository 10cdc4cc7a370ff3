"""Stopping when told to, and telling whether another process has."""

import os
import signal
import sys
import threading
from typing import Any


def stop_on_sigterm() -> None:
    """As on Ctrl-C. Python drops an interrupt that lands in a finalizer or a callback, so that one is sent again."""
    usual_hook = sys.unraisablehook

    def hook(unraisable: Any) -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGTERM)).start()
        else:
            usual_hook(unraisable)

    sys.unraisablehook = hook
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def is_running(pid: str) -> bool:
    """Of the process whose id is in a draft's name."""
    import psutil

    return pid.isdecimal() and len(pid) < 10 and psutil.pid_exists(int(pid))
