"""Reads the arguments that a setup.py gives to `setup()`, by folding the constants in its syntax tree.

Read `values.py` first, then `statements.py`. None of the script is compiled, imported or run. Only plain data is worked
out: texts, lists and tables, and what the sdist's own files hold. `library.py` lists every function that is understood.

- A value that cannot be worked out, or that depends on the building machine, is `Unknown`. So is whatever is assigned
  or changed under a condition that is. The caller declines if an argument that matters is unknown.
- A call that might change the files to be built, or setuptools itself, is declined at once.
- Every step and every byte is charged to a `Budget`, so any script is read in bounded time and memory.
"""
