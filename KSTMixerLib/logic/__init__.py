"""The use cases that the panel and the commands share. No module here imports Qt widgets."""
