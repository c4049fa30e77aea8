"""The description of the machine that is recorded with measurements."""

import os
import platform
import re
from pathlib import Path


def describe_hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = match[1] if match else platform.processor() or platform.machine()
    software = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {os.cpu_count()} cores, {software}"
