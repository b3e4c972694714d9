"""The commands for the connected host."""
