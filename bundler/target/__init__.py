"""The machine to install on: how it is described, and whether an environment fits it.

Read model.py first. A Target is a frozen value that is passed in; only probe.py looks at the running machine.
"""
