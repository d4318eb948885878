"""The CSV, NDI, PLUS and `.dat` formats; `recording.files` selects one by suffix."""
