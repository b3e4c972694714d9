"""A pack: a bundle as one zip file, or as numbered volumes of that zip.

Read `writer` first, then `reader`. Members are stored uncompressed and read in place, `cat` joins the volumes into a
zip that any tool opens, and the same bundle gives the same unencrypted pack on any host.
"""
