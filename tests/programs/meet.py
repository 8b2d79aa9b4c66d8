"""Meets the other ranks at MASTER_ADDR as PyTorch does, and then prints its variables."""

import json
import os
import socket
import time

port = int(os.environ["MASTER_PORT"])
if os.environ["RANK"] == "0":
    with socket.socket() as server:
        server.bind(("", port))
        server.listen()
        for _ in range(int(os.environ["WORLD_SIZE"]) - 1):
            server.accept()[0].close()
else:
    while socket.socket().connect_ex((os.environ["MASTER_ADDR"], port)) != 0:
        time.sleep(0.02)
print(json.dumps({**os.environ, "host": socket.gethostname()}))
