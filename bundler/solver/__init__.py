"""Finds a release of each package such that all requirements hold, or explains why there is none.

Read solve.py first. `search` runs PubGrub over a `DependencyGraph`, which reads the indexes through a `Finder`. The
same problem and indexes give the same solution on any host, and a failure is a proof, never a timeout. Nothing here
knows of torch: the caller says what is special through `Rules`.
"""
