"""`slicer.i18n`: translation of user-visible text through Qt's installed translators."""

import sys
from pathlib import Path

from PySide6.QtCore import QCoreApplication


def translate(context: str, text: str) -> str:
    """Return the translation of `text` in `context`, or `text` if no translator has one."""
    return QCoreApplication.translate(context, text)


def tr(text: str) -> str:
    """Translate `text` in the context of the calling file: `package.module`, or `module`."""
    caller = sys._getframe(1).f_globals
    package = (caller.get("__package__") or "").rpartition(".")[2]
    module = Path(caller.get("__file__", "")).stem
    return translate(f"{package}.{module}" if package else module, text)
