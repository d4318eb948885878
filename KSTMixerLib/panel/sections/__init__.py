"""The collapsible sections of the panel. Each shows state and calls the logic."""
