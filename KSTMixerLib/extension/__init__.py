"""Builds the archive for Slicer's Extensions Manager."""
