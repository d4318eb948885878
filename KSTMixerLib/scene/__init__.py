"""MRML nodes that store the module's inputs and display its estimates."""
