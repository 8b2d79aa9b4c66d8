"""hanging_mount.py FOLDER: a FUSE server, mounted there. Stop it, and the mount really blocks."""

import ctypes
import errno
import os
import struct
import sys

FORGET, GETATTR, STATFS, INIT, INTERRUPT = 2, 3, 17, 26, 36
ANSWERS = {
    INIT: struct.pack("IIIIHHI", 7, 22, 0, 0, 0, 0, 4096),
    STATFS: struct.pack("5Q3I28x", 1000, 900, 900, 1000, 900, 4096, 255, 4096),
    GETATTR: struct.pack("16x6Q10I", 1, 0, 0, 0, 0, 0, 0, 0, 0, 0o40755, 2, 0, 0, 0, 4096, 0),
}

device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
assert ctypes.CDLL(None).mount(b"server", sys.argv[1].encode(), b"fuse", 0, options) == 0
print("mounted", flush=True)
while True:
    try:
        _, opcode, unique = struct.unpack_from("IIQ", os.read(device, 1 << 16))
        if opcode not in (FORGET, INTERRUPT):
            body = ANSWERS.get(opcode, b"")
            error = 0 if body else -errno.ENOSYS
            os.write(device, struct.pack("IiQ", 16 + len(body), error, unique) + body)
    except FileNotFoundError:  # The caller has been killed.
        pass
    except OSError:  # Unmounted.
        break
