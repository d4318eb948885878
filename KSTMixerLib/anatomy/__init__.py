"""Extraction of the lumen, centerline, markers and segments from a CT, a mask or a surface."""
