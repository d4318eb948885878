"""Marker detection and tracking in RGB-D images; `camera_markers` is the entry point."""
