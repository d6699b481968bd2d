"""A web application.

/page compares two texts, /shares runs shares.py, and /hang writes its traceback to the file "told"
and then sleeps.
"""

import difflib
import json
import runpy
import sys
import time
import traceback
from pathlib import Path


def report(folder):
    frames = traceback.walk_stack(sys._getframe(1))
    stack = [(frame.f_code.co_qualname, frame.f_code.co_filename, line) for frame, line in frames]
    return Path(folder, "told").write_text(json.dumps(stack[::-1]) + "\n")


def stop(folder):
    return report(folder) and time.sleep(3600)


def application(request, start_response):
    if request["PATH_INFO"] == "/hang":
        stop(request["QUERY_STRING"].removeprefix("folder="))
    if request["PATH_INFO"] == "/shares":
        sys.argv = ["", "0.1"]
        runpy.run_path(str(Path(__file__).with_name("shares.py")))
    before, after = ([f"item <{n * step}>" for n in range(8)] for step in (2, 3))
    start_response("200 OK", [("Content-Type", "text/html")])
    return [difflib.HtmlDiff().make_table(before, after).encode()]
