"""The `kstmixer` command line: it parses arguments and calls the tasks in `logic.tasks`."""
