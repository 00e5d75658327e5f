"""Usage: install.py PREFIX SPEC. Installs a conda-forge package with py-rattler."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix, spec):
    records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
# Rattler's threads can crash the interpreter while it shuts down.
os._exit(0)
