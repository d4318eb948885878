"""Parsing of delimited text tables, for recordings and marker tables."""
