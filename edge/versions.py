"""The one check of a stored file's format version."""

from edge.errors import InputError


class NewerFormat(InputError):
    """A later release wrote the file, so this one must leave it as it is."""


def check_format(place: object, kind: str, found: int, newest: int) -> None:
    if found > newest:
        raise NewerFormat(
            f"{place}: {kind} format {found} is newer than this Spallwatch reads ({newest}). "
            "Upgrade Spallwatch here."
        )
