"""A bundle as one zip file, or as numbered volumes of that zip."""
