"""Writes agent.json, the entry for the ACP registry, in the directory with the archives of a release.

The template's checksums are placeholders that fail the registry's schema, which prevents submitting
the template by mistake.
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path

TEMPLATE = Path(__file__).parent / "aider" / "agent.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="OWNER/NAME on GitHub")
    parser.add_argument("directory", type=Path, help="the directory that contains the archives")
    args = parser.parse_args()

    entry = json.loads(TEMPLATE.read_text().replace("OWNER/REPOSITORY", args.repository))
    for platform, binary in entry["distribution"]["binary"].items():
        archive = args.directory / binary["archive"].rpartition("/")[2]
        if not archive.is_file() or archive.stat().st_size == 0:
            sys.exit(
                f"cannot pin the checksum for {platform}: {archive} is missing or empty. Build it first."
            )
        binary["sha256"] = hashlib.sha256(archive.read_bytes()).hexdigest()
    (args.directory / "agent.json").write_text(json.dumps(entry, indent=2) + "\n")


if __name__ == "__main__":
    main()
