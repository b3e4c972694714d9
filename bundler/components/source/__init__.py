"""Source trees, checked out with their submodules."""
