"""The command line: the only code that prints or exits.

Read `main` first, which lists the commands, then `console`. A command parses its flags, calls the library and prints
the result. Results go to stdout and all else to stderr, and only an unexpected failure shows a traceback.
"""
