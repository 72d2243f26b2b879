"""Standard output, which gets every byte or raises."""

import errno
import os
import sys
import time


def write_out(data: bytes) -> None:
    sys.stdout.flush()
    # Past the buffer, where bytes that failed would stay, and fail again when Python exits.
    stream, rest = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), memoryview(data)
    try:
        while rest:
            # It may take only some, or none if it is a full pipe that does not block.
            if not (taken := stream.write(rest)):
                time.sleep(0.01)
            rest = rest[taken or 0 :]
    except OSError as error:
        # Windows reports a closed pipe as an invalid argument.
        code = (
            errno.EPIPE if sys.platform == "win32" and error.errno == errno.EINVAL else error.errno
        )
        raise OSError(code, os.strerror(code or errno.EIO), "standard output") from None


def print_out(line: str) -> None:
    write_out((line + os.linesep).encode(sys.stdout.encoding, "replace"))
