"""The standard streams: pipes are UTF-8, a terminal may lack a character, and output may be full or closed."""

import codecs
import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# For hes's own typography. Any other character is shown by its number, so nothing is lost.
_PLAIN_SIGNS = str.maketrans(
    dict(zip("“”„‘’−–—×·─═│┤└▲░▁▂▃▄▅▆▇█", '"""\'\'---x.-=||+^:__--==##', strict=True))
    | {"…": "...", "→": "->", "≥": ">=", "≤": "<=", "≠": "<>", "²": "^2"}
)


def _in_ascii(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    return error.object[error.start : error.end].translate(_PLAIN_SIGNS).encode("ascii", "backslashreplace"), error.end


codecs.register_error("hes.ascii", _in_ascii)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Print whatever the encoding, and end with a message where there is no room for what is printed."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
        elif isinstance(stream, io.TextIOWrapper):
            # PowerShell may start a pipe with a byte-order mark.
            piped, errors = ("utf-8", "hes.ascii") if mode == "w" else ("utf-8-sig", "replace")
            with suppress(io.UnsupportedOperation):  # A program that calls `main` may have begun to read.
                stream.reconfigure(encoding=None if stream.isatty() else piped, errors=errors)
    try:
        yield
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
            sys.exit(1)  # That is how Windows reports a closed pipe, as after `| more`.
        if error.errno not in _NO_ROOM:
            raise
        with suppress(OSError):  # Files are written through `hes.files`, which names them.
            print(f"{error.filename or 'standard output'}: cannot write this file: {error.strerror}.", file=sys.stderr)
        sys.exit(1)
    finally:
        _drop_unwritten()


def _drop_unwritten() -> None:
    """Python would try it again on the way out, complain, and change the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        except ValueError:
            pass  # The language server closes it.
