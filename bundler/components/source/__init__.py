"""Git repositories with their submodules, each as one zip. Read provider.py. Nothing is built."""
