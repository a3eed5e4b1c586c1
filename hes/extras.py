"""Optional packages."""

from collections.abc import Iterator
from contextlib import contextmanager

from hes.errors import MissingExtraError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of an optional package, so that its absence says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In the folder that you installed hes from, run: pip install ".[{extra}]"'
        ) from error
