"""A zip of JSON documents, read one member at a time and never unpacked to disk."""

import copy
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flipgate.errors import InputError
from flipgate.phrases import clip
from flipgate.reading import limits
from flipgate.reading.json_text import loads
from flipgate.reading.text import InputFile

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTANDARD = 93
_DAMAGE = (zipfile.BadZipFile, zlib.error, zstd.ZstdError, EOFError, RuntimeError, ValueError, OverflowError)
_AGAIN = "If the eval was killed or the download cut short, get the file again."


class Archive:
    def __init__(self, file: InputFile, packed: zipfile.ZipFile) -> None:
        self.file = file
        self._zip = packed
        self.members = packed.NameToInfo
        """Of two members with one name, the later replaces the earlier."""
        packed.filelist.clear()
        sizes = [member.file_size for member in self.members.values()]
        if max(sizes, default=0) > limits.DOCUMENT_BYTES:
            raise self._bomb(f"a member unpacks to more than {limits.size(limits.DOCUMENT_BYTES)}")
        if sum(sizes) > limits.FILE_BYTES:
            raise self._bomb(f"it unpacks to more than {limits.size(limits.FILE_BYTES)}")
        if sum(sizes) > max(limits.ARCHIVE_RATIO * file.size, limits.SMALL_ARCHIVE_BYTES):
            raise self._bomb(f"it unpacks to more than {limits.ARCHIVE_RATIO} times its size")

    def _bomb(self, problem: str) -> InputError:
        return self.file.error(f"the archive is over the limit: {problem}", "Check that it is the right file.")

    def document(self, name: str) -> Any:
        """Each member can be read once. Forgetting it makes room for what it holds."""
        try:
            return loads(self._unpack(self.members.pop(name)))
        except _DAMAGE as error:
            raise self.file.error(f"the archive's member {clip(ascii(name))} is damaged", _AGAIN) from error

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        """Never more than the size that the member states, which has been checked."""
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._zip.open(member) as stream:
                return stream.read(member.file_size + 1)
        if member.compress_type != _ZSTANDARD:
            raise self.file.error("the archive is packed with an unknown method", "Use the log as it was written.")
        # Where zipfile knows Zstandard at all, it stops after one frame, and sets no bound on what that unpacks to.
        raw = copy.copy(member)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
        del raw.CRC
        with self._zip.open(raw) as packed, zstd.ZstdFile(packed) as frames:
            data = frames.read(member.file_size + 1)
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile
        return data


@contextmanager
def open_archive(file: InputFile) -> Iterator[Archive]:
    with file.binary() as stream:
        try:
            packed = zipfile.ZipFile(stream)
        except _DAMAGE as error:
            raise file.error("the archive is damaged or cut short", _AGAIN) from error
        with packed:
            yield Archive(file, packed)
