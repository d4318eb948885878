"""The use cases that read and write files and need no scene; commands and panel jobs run them.

A task checks its outputs before it computes (`force` is that of `check_output_path`), raises
`KSTMixerError` for invalid input, and returns a summary for the user.
"""
