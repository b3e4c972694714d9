"""The machine to install on: how it is described, and whether an environment fits it."""
