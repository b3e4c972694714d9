"""PyTorch's C++ libraries: a published archive, or the user's own build. R torch uses this too, with its lantern.

Read plan.py first. An archive has no tags, so confirm.py takes what it needs of the target from its ELF tables.
"""
