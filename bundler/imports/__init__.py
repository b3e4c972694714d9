"""Links Python code without running it: finds an import that is certain to run and certain to fail.

Read ``linker.py`` first. It follows imports through the modules that ``site.py`` finds in the wheels. It sees each
module as a ``Summary`` (``summary.py``), and asks ``namespaces.py`` what a module holds. ``verdict.py`` says where to
start, and which faults count.

Invariants:

- A false alarm is worse than a miss. Whatever is guarded, compiled, made at run time or unreadable is taken as sound.
- A condition is judged only if the target decides it.
- Nothing here opens a file or a socket. Wheels come in through the ``Archive`` protocol, and a member is read only when
  an import leads to it.
"""
