import hashlib
import io
import json
import struct
import zlib

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from evostore.problems.hex_digits import png, streams


def digits(text):
    return np.array([int(digit, 16) for digit in text], np.int64)


def noise(pixels):
    return hashlib.shake_128(b"evostore").hexdigest(3 * pixels)


GREYS = "".join(f"{(7 if i % 2 else 1) * (i // 2) % 256:02x}" * 3 for i in range(499))


def png_file(width, height, interlaced, stream):
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, interlaced)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(stream, 9), b"IEND"
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    ("text", "checksums", "fitness"),
    [
        ("ff" + noise(100), [0xB09C4C90, 0xC30077BE], 197),
        ("07" + noise(499), [0xFA949A0B, 0x55089E75], 145),
        ("00" + GREYS, [0xFAE3DC8C, 0xFD108F50], 1404),
    ],
    ids=["row", "block", "greys"],
)
def test_known_images_have_their_streams_and_fitness(text, checksums, fitness):
    assert [zlib.crc32(stream) for stream in streams(digits(text))] == checksums
    if zlib.ZLIB_RUNTIME_VERSION == "1.2.13":
        assert png(digits(text), 0) == fitness


@settings(max_examples=150)
@given(st.integers(0, 20) | st.integers(0, 255), st.integers(0, 3000), st.integers(1, 16))
@example(0, 0, 16)
@example(200, 1, 16)
@example(3, 7, 16)
def test_pillow_reads_both_files_and_their_sizes_give_the_fitness(header, length, values):
    rest = np.random.default_rng(length).integers(values, size=length)
    text = (f"{header:02x}" + "".join(f"{digit:x}" for digit in rest))[:length]
    padded = text.ljust(8, "0")
    count = (len(padded) - 2) // 6
    width = min(count, 1 + int(padded[:2], 16))
    height = count // width
    files = [png_file(width, height, i, stream) for i, stream in enumerate(streams(digits(text)))]
    for file in files:
        shown = Image.open(io.BytesIO(file))
        assert shown.tobytes() == bytes.fromhex(padded[2 : 2 + 6 * width * height])
    assert png(digits(text), 0) == max(0, 200 + len(files[0]) - len(files[1]))


def test_fitness_stops_at_zero_where_interlacing_costs_over_200_bytes():
    # One row of noise, repeated, is nearly free in order. Interlaced, it comes in five subsets.
    x = digits("3f" + noise(64) * 16)
    plain, interlaced = (len(zlib.compress(stream, 9)) for stream in streams(x))
    assert interlaced - plain > 200 and png(x, 0) == 0


def test_runs_score_their_genomes_and_name_the_zlib_that_they_used(store):
    runs = store.run({"engine": "random-digits", "problem": ["count-f", "png"], "budget": 10})
    counted, encoded = (store.population(run) for run in runs.ids)
    assert list(counted.fitness) == [list(x).count(15) for x in counted.genomes]
    assert list(encoded.fitness) == [png(x, 0) for x in encoded.genomes]
    versions = [json.loads(text).get("zlib") for text in runs.table()["settings"]]
    assert versions == [None, zlib.ZLIB_RUNTIME_VERSION]
