# SPDX-License-Identifier: MIT
import json
import os
import subprocess
from pathlib import Path

from rdmadump import packets

CAPTURES = Path(__file__).parent / "captures"


def dump(*arguments, data=None, status=0, env=None):
    """Runs rdmadump on the host, on `data` if given: a file's contents or Ethernet frames."""
    if isinstance(data, list):
        data = packets.pcap(data)
    command = ["rdmadump", *([] if data is None else ["-r", "-"]), *map(str, arguments)]
    done = subprocess.run(command, input=data or b"", capture_output=True, timeout=120,
                          env={**os.environ, "TZ": "UTC", **(env or {})})
    done.errors = done.stderr.decode()
    done.lines = done.stdout.decode(errors="replace").splitlines()
    assert done.returncode == status, done.errors
    return done


def rows(*arguments, **options):
    return [json.loads(line) for line in dump("--json", *arguments, **options).lines]


def tshark(path, *fields):
    """For each frame, a dictionary of the first value of each field that it has."""
    command = ["tshark", "-n", "-r", path, "-T", "fields", "-E", "occurrence=f",
               *(f"-e{field}" for field in fields)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [{field: value for field, value in zip(fields, line.split("\t")) if value}
            for line in output.splitlines()]
