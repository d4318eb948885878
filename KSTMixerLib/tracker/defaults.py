"""The default tracker address. This module has no imports, so that `--help` is fast."""

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 18944
