"""Copies a 64-bit ELF library so that it cannot be confused with another copy in one process.

Usage: private_copy.py SOURCE TARGET. The copy's soname is TARGET's file name, and its calls to
its own functions bind to itself, whatever the process has loaded globally.
"""

import struct
import sys
from pathlib import Path

PT_DYNAMIC = 2
DT_SYMBOLIC = 16
DT_RELACOUNT = 0x6FFFFFF9  # only a hint to the loader, so its slot is free to take


def dynamic_slots(image: bytearray) -> range:
    """The offsets of the entries of the dynamic section."""
    start, size, count = struct.unpack_from("=Q14xHH", image, 32)
    headers = (struct.unpack_from("=I4xQ16xQ", image, start + i * size) for i in range(count))
    (slots,) = (range(at, at + length, 16) for kind, at, length in headers if kind == PT_DYNAMIC)
    return slots


def main(source: Path, target: Path) -> None:
    image = bytearray(source.read_bytes())
    old, new = source.name.encode() + b"\0", target.name.encode() + b"\0"
    if image.count(old) != 1 or len(new) > len(old):
        sys.exit(f"cannot rename {source} to {target.name} in place")
    image = image.replace(old, new.ljust(len(old), b"\0"))
    slots = {struct.unpack_from("=q", image, at)[0]: at for at in dynamic_slots(image)}
    struct.pack_into("=qQ", image, slots[DT_RELACOUNT], DT_SYMBOLIC, 0)
    target.write_bytes(image)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
