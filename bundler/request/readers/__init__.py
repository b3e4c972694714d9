"""One reader for each format of file that `-r` takes. reader.py is the seam, and registry.py the list."""
