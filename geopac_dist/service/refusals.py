"""The errors that have an HTTP status of their own. Any other InputError is a 422."""

from geopac_dist.errors import InputError


class RefusalError(Exception):
    """A request that is not served. The message gives cause and mend."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message

    def __str__(self) -> str:
        return self.message


def past_limit(what: str, name: str, most: float) -> InputError:
    """The error for a spec that asks for `what`, which is over the limit of that name."""
    return InputError(f"{what}; this service's limit is {most:,.0f} (--max-{name}).")
