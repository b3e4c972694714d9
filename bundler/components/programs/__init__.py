"""Python itself, and the other programs that travel as conda-forge packages."""
