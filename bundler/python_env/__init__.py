"""Python environments: interpreters, venvs, the distributions in them, and the check that torch computes."""
