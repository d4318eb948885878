"""Sanitizing of tool names, and their truncation to OpenIGTLink's 20-byte field."""

from functools import lru_cache

NAME_BYTES = 20
MAX_NAME_LENGTH = 128


@lru_cache(maxsize=1024)
def sanitize_name(field: bytes) -> str:
    """Return a null-terminated name field as printable text of bounded length."""
    text = field.partition(b"\0")[0].decode(errors="ignore")[:MAX_NAME_LENGTH]
    return "".join(filter(str.isprintable, text)).strip()


def truncate_name(name: str) -> str:
    """Return `name` as it arrives in a message without metadata."""
    return sanitize_name(name.encode()[:NAME_BYTES])


def fills_name_field(name: str) -> bool:
    return len(name.encode()) >= NAME_BYTES
