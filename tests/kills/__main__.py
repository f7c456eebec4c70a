"""python -m tests.kills [--calls] [--kills N] [--folder DIR]"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.kills import calls, harness


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.kills")
    parser.add_argument("--kills", type=int, default=1000, help="how many must land in intake or delivery")
    parser.add_argument("--calls", action="store_true", help="kill conversations that call tools instead")
    parser.add_argument("--folder", help="where to work, which chooses the file system")
    options = parser.parse_args()
    root, began = Path(tempfile.mkdtemp(dir=options.folder, prefix="htsm-kills-")), time.monotonic()
    print(f"Working in {root}, which stays if the run fails.", file=sys.stderr)
    figures = (calls if options.calls else harness).run(root, options.kills)
    shutil.rmtree(root)
    print(json.dumps(figures | {"seconds": round(time.monotonic() - began)}))


main()
