"""Runs whose statistics are known, and ways to read what is drawn of them."""

import base64
import gzip
import json
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from helpers import recording

AWKWARD = ["<script>", "</script>", "=1+1", "a_b & 50%", "'; drop", 'a"\\', "<b>x</b>", "__proto__"]


def climb(store, name, time, seed=0, top=3.0, target=3.0, **options):
    """Starts at 1, and reaches `top` at evaluation `time`."""
    with recording(store, name, seed=seed, target=target, **options) as run:
        run.parameter("rate", time, reason=name)
        run.select(run.create(np.zeros((time, 1)), [1.0] * (time - 1) + [top])[-1:])


def svg_texts(path):
    return {node.text for node in ElementTree.parse(path).iter() if node.text}


def rows(chart):
    return [row for data in chart.to_dict()["datasets"].values() for row in data]


def packed(path):
    data = re.search(r'id="data">([^<]*)', Path(path).read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(unescape(data))))


def charted(path, number):
    return [row for data in packed(path)["charts"][number]["datasets"].values() for row in data]


def prose(path):
    return unescape(re.search("<main>.*</main>", Path(path).read_text("utf-8"), re.DOTALL)[0])
