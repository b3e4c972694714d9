"""Python packages, as wheels."""
