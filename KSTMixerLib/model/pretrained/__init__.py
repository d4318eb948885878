"""The pretrained KST-Mixer: one network for every colon and sensor layout."""
