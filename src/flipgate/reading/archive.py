"""A zip of JSON documents, read one member at a time and never unpacked to disk."""

import io
import struct
import sys
import zipfile
import zlib
from typing import Any, BinaryIO

from flipgate.phrases import clip
from flipgate.reading import limits
from flipgate.reading.json_text import loads
from flipgate.reading.text import InputFile

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")
"""It ends in the lengths of the name and of the extra field, after which the member's data starts."""
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
    struct.error,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
)
_AGAIN = "If the eval was killed or the download cut short, get the file again."


class Archive:
    def __init__(self, file: InputFile, stream: BinaryIO) -> None:
        self._file = file
        self._stream = stream
        try:
            self._zip = zipfile.ZipFile(stream)
        except _DAMAGE as error:
            raise file.error("the archive is damaged or cut short", _AGAIN) from error
        self.names = list(dict.fromkeys(self._zip.namelist()))
        sizes = [member.file_size for member in self._zip.infolist()]
        file.check_size(max(sizes, default=0), limits.DOCUMENT_BYTES)
        file.check_size(sum(sizes), limits.FILE_BYTES)

    def document(self, name: str) -> Any:
        """Of two members with one name, the later counts."""
        try:
            return loads(self._unpack(self._zip.getinfo(name)))
        except _DAMAGE as error:
            raise self._file.error(f"the archive's member {clip(ascii(name))} is damaged", _AGAIN) from error

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        """Never more than the size that the member states, which has been checked."""
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._zip.open(member) as stream:
                return stream.read(member.file_size + 1)
        if member.compress_type != _ZSTANDARD:
            raise self._file.error("the archive is packed with an unknown method", "Use the log as it was written.")
        # Where zipfile knows Zstandard at all, it stops after one frame, and Inspect writes several.
        self._stream.seek(member.header_offset)
        self._stream.seek(sum(_LOCAL_HEADER.unpack(self._stream.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
        with zstd.ZstdFile(io.BytesIO(self._stream.read(min(member.compress_size, self._file.size)))) as frames:
            data = frames.read(member.file_size + 1)
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile
        return data
