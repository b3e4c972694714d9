"""Commands for the maintainers of the catalog. They are not part of the wheel."""
