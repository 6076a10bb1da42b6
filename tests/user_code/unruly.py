"""Plug-ins that fork, take much memory, or write to stdout by every route."""

import atexit
import ctypes
import logging
import os
import sys
import threading
import time

import numpy as np

# Only this process prints. In a fork, a thread that is gone may hold the lock of stdout for ever.
_PID = os.getpid()


def fork(how):
    """Fork a child that does `how`. Wait for it, and raise if its exit status is not a script's."""
    pid = ctypes.PyDLL(None).fork() if how == "return from C" else os.fork()
    if pid:
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if status != {"exit 3": 3, "raise": 1}.get(how, 0):
            raise ChildProcessError(f"The child that was to {how} ended with {status}.")
    elif how == "raise":
        raise ValueError("in the child")
    elif how.startswith("exit"):
        sys.exit(3 if how == "exit 3" else None)


def fork_in_every_way(*_):
    """As a metric, give 1."""
    for how in "exit", "exit 3", "raise", "return":
        parent = os.getpid()
        fork(how)
        if os.getpid() != parent:
            return -1
    return 1


class Counting:
    """Records its sample's size as `n_rounds`, so that a row shows which trial it came from."""

    def fit(self, X, y):
        self.n_rounds_ = len(X)
        self.cut_ = np.median(X[:, 0])
        self.misbehave()
        return self

    def predict(self, X):
        return (X[:, 0] > self.cut_).astype(int)

    def misbehave(self):
        pass


class Forking(Counting):
    def misbehave(self):
        if fork_in_every_way() == 1:
            fork("return from C")


class Orphaning(Counting):
    """At m = 13 it dies, and leaves a child that would go on with the trial a moment later."""

    def misbehave(self):
        if self.n_rounds_ == 13:
            if os.fork():
                os._exit(3)
            os.setsid()
            time.sleep(0.05)


class Large(Counting):
    """It holds 500 MB for a moment."""

    def misbehave(self):
        ballast = np.ones(500 * 10**6, np.uint8)
        time.sleep(0.3)
        del ballast


def make_noise(*_):
    """Write "noise", and the route's name, by each route. As a metric, give 1."""
    print("noise print é")
    print("noise __stdout__", file=sys.__stdout__)
    os.write(1, b"noise descriptor\n")
    ctypes.CDLL(None).puts(b"noise C")
    os.system("echo noise subprocess")
    logger = logging.Logger("noise")
    logger.addHandler(logging.StreamHandler(sys.stdout))
    logger.critical("noise logging")
    atexit.register(print, "noise atexit")
    if not any(thread.name == "chatter" for thread in threading.enumerate()):
        threading.Thread(target=_chatter, name="chatter").start()
    return 1


def _chatter():
    while threading.main_thread().is_alive():
        print("noise thread")
        time.sleep(0.002)


class Noisy(Counting):
    def misbehave(self):
        fork_in_every_way()
        if os.getpid() == _PID:
            make_noise()

    def __del__(self):
        if os.getpid() == _PID:
            print("noise __del__")
