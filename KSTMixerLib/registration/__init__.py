"""Setup before tracking: sensor discovery and tracker-to-CT registration."""
