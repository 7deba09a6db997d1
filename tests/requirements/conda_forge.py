"""Installs packages from conda-forge, or prints the version of each package that they would install."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, help="the directory to install into; without it, print a lock")
    parser.add_argument("--lock", type=Path, help="a lock file that constrains the package versions")
    parser.add_argument("packages", nargs="+", metavar="PACKAGE=VERSION")
    args = parser.parse_args()

    # The lock is passed as constraints, so that architecture-specific packages are not required everywhere.
    constraints = args.lock.read_text().split() if args.lock else []
    records = await solve(
        ["conda-forge"], args.packages, constraints=constraints, virtual_packages=VirtualPackage.detect()
    )
    if args.into:
        await install(records, args.into.resolve(), show_progress=False)
    else:
        print(*sorted(f"{record.name.normalized}=={record.version}" for record in records), sep="\n")


asyncio.run(main())
# rattler's worker threads can abort the process during interpreter shutdown, so the shutdown is skipped.
sys.stdout.flush()
os._exit(0)
