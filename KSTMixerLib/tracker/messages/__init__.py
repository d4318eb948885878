"""Encoding and decoding of OpenIGTLink messages. Only this package imports pyigtl."""
