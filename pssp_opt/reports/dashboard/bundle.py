"""Patch optuna-dashboard's script, so that dashboard.js draws every plot.

The script keeps its Plotly private, and redraws added graphs for neither the theme nor the width.
"""

import functools
import gzip
import re
import zlib
from importlib.resources import files

# The call that draws an added graph. It reveals the minified name of Plotly.
_DRAW_CALL = re.compile(rb"\.graph_object\);([\w$]+)\.react\(")
# Removing this condition adds the curves of pruned trials that have no value.
_VALUE_CONDITION = b'&&e.values&&e.values.length>0||"Running"'


@functools.cache
def build_bundle() -> tuple[bytes, str]:
    """Return the gzipped script, in which `drawPlot` replaces `Plotly.react`, and its ETag."""
    script = (files("optuna_dashboard") / "public" / "bundle.js").read_bytes()
    script = script.replace(_VALUE_CONDITION, b'||"Running"')
    if match := _DRAW_CALL.search(script):
        script = script.replace(match[1] + b".react(", b"window.drawPlot(" + match[1] + b",")
    return gzip.compress(script, compresslevel=1), f'W/"{zlib.crc32(script):x}"'
