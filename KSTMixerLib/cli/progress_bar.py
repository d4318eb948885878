"""Progress as a bar on a terminal, or as JSON lines for a parent process."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from KSTMixerLib.base.progress import ProgressCallback, is_job_process, write_progress_line
from KSTMixerLib.base.terminal import escape_control_characters, get_unescaped_stream


@contextmanager
def open_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that displays progress, and erase the bar on exit."""
    if is_job_process():
        yield write_progress_line
        return

    from tqdm import tqdm  # Slicer does not bundle tqdm; its jobs take the branch above.

    layout = "{percentage:3.0f}%|{bar:30}| {elapsed}<{remaining} {desc}"
    stream = get_unescaped_stream(sys.stderr)
    with tqdm(
        total=1.0, file=stream, bar_format=layout, leave=False, disable=None, miniters=0
    ) as bar:

        def update_bar(fraction: float, step: str) -> None:
            bar.set_description_str(escape_control_characters(step), refresh=False)
            bar.update(min(fraction, 1.0) - bar.n)

        yield update_bar
