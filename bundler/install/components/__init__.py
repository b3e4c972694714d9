"""The offline side of each component."""
