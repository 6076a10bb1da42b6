"""The error of an archive's storage."""

from geopac_dist.errors import InputError


class StorageError(InputError):
    """The storage refuses a request, or does not answer. That says nothing about its files."""
