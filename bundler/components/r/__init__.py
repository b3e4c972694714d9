"""R torch: lantern, its libtorch, and R packages."""
