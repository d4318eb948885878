"""Fits phantom corrections, networks and comparison models. Only this imports TensorFlow."""
