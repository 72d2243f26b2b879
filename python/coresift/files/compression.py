"""Compressed files, and other streams whose length is not known."""

import io
import lzma
from typing import IO

import pyarrow as pa

from coresift.support.memory import check_memory

CODECS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2", ".xz": "xz", ".lz4": "lz4"}
BLOCK_BYTES = 1 << 24


def unpack(file: pa.NativeFile, codec: str, bytes_per_byte: int) -> bytes:
    try:
        with lzma.open(file) if codec == "xz" else pa.CompressedInputStream(file, codec) as stream:
            return read_all(stream, bytes_per_byte)
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise ValueError(f"its {codec} compression is damaged or cut short ({error})") from None


def packed(file: IO[bytes], codec: str) -> IO[bytes]:
    return lzma.LZMAFile(file, "w") if codec == "xz" else pa.CompressedOutputStream(file, codec)


def read_all(stream: IO[bytes], bytes_per_byte: int) -> bytes:
    """It stops as soon as what has arrived could not be worked on in memory."""
    content = io.BytesIO()
    while content.write(stream.read(BLOCK_BYTES)):
        what = f"its first {content.tell() / 1e6:,.0f} MB alone"
        check_memory(bytes_per_byte * content.tell(), what, "convert it to Parquet parts")
    return content.getvalue()
