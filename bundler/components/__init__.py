"""The connected side of each component: wheels, libtorch, R packages, source trees, programs, models, added files.

Read provider.py first: it is the interface that each component implements, and planned.py has the data that it takes.
A provider chooses files and fetch downloads them. It plans for the target that it is given, and never for this host.
"""
