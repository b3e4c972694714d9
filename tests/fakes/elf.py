"""Just enough of a Linux shared library for a reader of its tables."""

import struct

_MACHINES = {"x86_64": 62, "aarch64": 183}


def shared_object(needed=(), imports=(), exports=(), *, weak=(), cpu="x86_64", code=b""):
    strings = b"\0"

    def offset_of(name):
        nonlocal strings
        strings += name.encode() + b"\0"
        return len(strings) - len(name) - 1

    dynamic = b"".join(struct.pack("<qQ", 1, offset_of(name)) for name in needed) + bytes(16)
    symbols = bytes(24)
    for names, binding, section in ((imports, 1, 0), (weak, 2, 0), (exports, 1, 1)):
        symbols += b"".join(struct.pack("<IBBH16x", offset_of(name), binding << 4, 0, section) for name in names)

    body, table = code, bytes(64)
    for kind, content in ((3, strings), (11, symbols), (6, dynamic)):
        table += struct.pack("<4xI16xQQI20x", kind, 64 + len(body), len(content), 1)
        body += content
    header = b"\x7fELF\x02\x01".ljust(16, b"\0") + struct.pack("<HH20xQ12xH2x", 3, _MACHINES[cpu], 64 + len(body), 4)
    return header + body + table
