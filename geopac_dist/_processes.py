"""Ending a helper process together with the process that started it."""

import os
import threading


def exit_when_closed(pipe: int, status: int) -> None:
    """End this process as soon as the other end of a pipe closes, as it does when its holder dies.

    `pipe` is a file descriptor. Whatever is written to it is ignored.
    """

    def watch() -> None:
        while os.read(pipe, 1):
            pass
        os._exit(status)

    threading.Thread(target=watch, daemon=True).start()
