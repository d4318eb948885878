"""Estimates of a live run, written incrementally."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import copy_permissions, find_unused_path, resolve_links
from KSTMixerLib.base.row_file import RowFile
from KSTMixerLib.model.pretrained.pretrained_model import Model
from KSTMixerLib.navigation import estimate_file
from KSTMixerLib.navigation.estimates import Estimates
from KSTMixerLib.navigation.status import Status


class EstimateWriter:
    """Creates the file at the first `append`.

    A live run cannot be repeated, so an earlier file is renamed instead of replaced.
    """

    def __init__(self, path: Path, model: Model) -> None:
        self.path = path
        self.status_counts: Counter[Status] = Counter()
        self.backup_path: Path | None = None
        """The new name of the earlier file, if there was one."""
        self._model = model
        self._file: RowFile | None = None

    def append(self, estimates: Estimates) -> None:
        """Write one row for each estimate; on an error, write none and raise KSTMixerError."""
        with self._translate_os_errors():
            if self._file is None:
                self._file = self._create_file()
            heading = "" if self._file.size else estimate_file.format_header(self._model)
            self._file.append(
                (heading + estimate_file.format_rows(estimates, self._model)).encode()
            )
        self.status_counts.update(estimates.statuses)

    def close(self) -> None:
        if self._file is not None:
            with self._translate_os_errors():
                self._file.close()

    def _create_file(self) -> RowFile:
        target = resolve_links(self.path)
        if target.is_file() and target.stat().st_size:
            backup = find_unused_path(lambda n: target.with_stem(f"{target.stem}-earlier-{n}"))
            self.backup_path = target.rename(backup)
        file = RowFile(target, exist_ok=True)
        if self.backup_path:
            copy_permissions(self.backup_path, target)
        return file

    @contextmanager
    def _translate_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KSTMixerError(
                f"Cannot write {self.path}: {error.strerror or error}. Its first "
                f"{self.status_counts.total():,} estimates are kept. Free some disk space, or "
                "choose another output path."
            ) from error
