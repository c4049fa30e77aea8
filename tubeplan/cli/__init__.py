"""The command line: it parses arguments, calls the Python API and prints the result.

Commands import their dependencies inside the function, which keeps startup and --help fast.
"""
