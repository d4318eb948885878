"""Every measurement in the docs. This package is not shipped."""
