"""The error that has an HTTP status of its own. Any InputError is answered with 422."""


class HttpError(Exception):
    """A request that is refused. The message gives the cause, and how to fix it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
