"""Shared infrastructure: errors, array types, atomic file output and progress callbacks."""
