"""A file to which complete rows are appended while a stream runs."""

import os
from contextlib import suppress
from pathlib import Path


class RowFile:
    """Writes to a new or empty file without buffering, so that rows outlive a killed process.

    Methods raise OSError. A write that fails, as on a full disk, leaves the file as it was.
    """

    def __init__(self, path: Path, exist_ok: bool = False) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("wb" if exist_ok else "xb", buffering=0)
        self.size = 0

    def append(self, data: bytes, replaced_tail: bytes = b"") -> None:
        """Overwrite the file's last bytes, `replaced_tail`, with `data` of at least that size."""
        start = self.size - len(replaced_tail)
        try:
            self._write_at(start, data)
        except OSError:
            with suppress(OSError):  # If this fails too, readers drop the truncated row.
                self._file.truncate(self.size)
                self._write_at(start, replaced_tail)
            raise
        self.size = start + len(data)

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                os.fsync(self._file.fileno())

    def _write_at(self, offset: int, data: bytes) -> None:
        self._file.seek(offset)
        while data:
            data = data[self._file.write(data) :]
