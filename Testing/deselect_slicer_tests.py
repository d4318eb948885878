"""A pytest plugin for the environments without slicer-core. The Makefile loads it with `-p`."""


def pytest_collection_modifyitems(config, items):
    """Deselect the tests that use the `application` fixture, directly or through another."""
    config.hook.pytest_deselected(items=[i for i in items if "application" in i.fixturenames])
    items[:] = [item for item in items if "application" not in item.fixturenames]
