"""Standard output, which gets every byte or raises."""

import errno
import os
import sys
import time
from typing import TextIO


def write_out(data: bytes) -> None:
    # Past the buffer, where bytes that failed would stay, and fail again when Python exits.
    stream, rest = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), memoryview(data)
    try:
        sys.stdout.flush()
        while rest:
            # It may take only some, or none if it is a full pipe that does not block.
            if not (taken := stream.write(rest)):
                time.sleep(0.01)
            rest = rest[taken or 0 :]
    except OSError as error:
        code = errno.EPIPE if is_closed_pipe(error) else error.errno
        raise OSError(code, os.strerror(code or errno.EIO), "standard output") from None


def print_out(text: str = "") -> None:
    write_out(f"{text}\n".replace("\n", os.linesep).encode(sys.stdout.encoding, "replace"))


def is_closed_pipe(error: OSError) -> bool:
    # Windows reports one as an invalid argument.
    return error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL)


def discard_the_rest(stream: TextIO) -> None:
    """For a closed pipe, which Python would try to flush again on exit."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())
