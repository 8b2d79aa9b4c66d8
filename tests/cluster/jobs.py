"""Pieces of job scripts."""

# Runs until the test makes the file "go".
GATED = "echo began; until [ -e go ]; do sleep 0.05; done"


def write_program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path
