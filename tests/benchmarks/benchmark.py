"""Times evostore beside its peers: python tests/benchmarks/benchmark.py [SECTION]...

The section `billion` is long, and runs only if it is named. It exits with 1 if a target is missed.
"""

import platform
import sys
from importlib import import_module
from pathlib import Path

SECTIONS = (
    "full_logging",
    "engines",
    "recording",
    "adapters",
    "analysis",
    "reports",
    "importing",
    "whatif",
    "audit",
    "replay",
    "commands",
    "features",
)
sys.path[0] = str(Path(__file__).parent.parent)


def main(sections):
    print(f"{platform.system()} {platform.machine()}, Python {platform.python_version()}")
    targets = {}
    for section in sections:
        targets |= import_module(f"benchmarks.{section}").targets()
    print()
    for target, met in targets.items():
        print(f"{'met   ' if met else 'MISSED'} {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or SECTIONS))
