"""Telling a file's format from its content, and naming those that we do not read."""

import re

# Enough to reach a tar archive's mark.
START_BYTES = 512
# Enough for a few lines of a wide table.
GLANCED_BYTES = 1 << 16
# A CSV's header may start with PAR1 too, but no page of Parquet starts with a printable byte.
BINARY = {
    "Parquet": rb"PAR1([\x00-\x08\x0e-\x1f]|PAR1)",
    "Arrow": rb"ARROW1\0\0|FEA1.*\0|\xff\xff\xff\xff",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "xls": rb"\xd0\xcf\x11\xe0",
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "lz4": rb"\x04\x22\x4d\x18",
}
FOREIGN = {
    "an ORC file": rb"ORC(?=.*[\x00-\x08])",
    "an Avro file": rb"Obj\x01",
    "an encrypted Parquet file": rb"PARE(?=.*\0)",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0",
    "an Access database": rb".{4}Standard (Jet|ACE) DB",
    "an R data file": rb"RD[ABX][23]\n|X\n\0\0\0",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01[\0\x01]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a PDF document": rb"%PDF-\d",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a tar archive": rb".{257}ustar[\0 ][ 0][\x000]",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "compressed with Snappy": rb"\xff\x06\0\0sNaPpY",
    "a Git LFS pointer, in place of the data": rb"version https://git-lfs",
    "an HTML page": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table)[\s>]",
    "an XML document": rb"(\xef\xbb\xbf)?\s*<\?xml",
    "a Matrix Market file": rb"%%MatrixMarket",
}
DOCUMENTS = ("a PDF document", "an image", "an HTML page", "an XML document", "a Python pickle")
# How a line of JSON Lines, of numbers between spaces, or of ARFF starts.
ROW = rb"\{.*\}\s*$|\s*[-+.\d]+\s+[-+.\d]|(?i:@(relation|attribute))"


def starts_a_table(start: bytes) -> bool:
    """Whether a file could hold rows, in any format, rather than a description of them."""
    if kind := _first_match(FOREIGN | BINARY, start):
        return kind not in DOCUMENTS
    whole = start.splitlines()[: -1 if len(start) == GLANCED_BYTES else None]
    lines = [line for line in whole if line.strip()][:20]
    if sum(bool(re.match(ROW, line)) for line in lines) > 1:
        return True
    counts = ([_outside_quotes(line).count(mark) for line in lines[-4:]] for mark in b",;\t|\x01")
    is_document = start.lstrip().startswith((b"{", b"["))
    return len(lines) > 1 and not is_document and any(min(own) == max(own) > 0 for own in counts)


def binary_format(start: bytes) -> str | None:
    """None for text. Raises for a format that we know but do not read."""
    if foreign := _first_match(FOREIGN, start):
        raise not_read(foreign)
    return _first_match(BINARY, start)


def is_parquet(start: bytes) -> bool:
    return _first_match(BINARY, start) == "Parquet"


def not_read(what: str, advice: str = "save the table as Parquet or CSV") -> ValueError:
    return ValueError(f"it is {what}, which coresift does not read; {advice}")


def _outside_quotes(line: bytes) -> bytes:
    return b"".join(line.split(b'"')[::2])


def _first_match(marks: dict[str, bytes], start: bytes) -> str | None:
    return next((name for name, mark in marks.items() if re.match(mark, start, re.DOTALL)), None)
