"""Models to compare with the KST-Mixer. Each replaces the network of a `ShapeModel`."""
