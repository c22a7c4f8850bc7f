"""A file built to fill memory or time is refused by a stated limit, in a process with little of either."""

import subprocess
import sys

import pytest

from tests.documents import docx, lines, paragraph, pdf

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from trainables.errors import InputError
from trainables.text.files import read_file
try:
    print(read_file(sys.stdin.buffer.read(), sys.argv[1]).sentences[-1])
except InputError as error:
    print(error)
"""
NESTED_MAIL = "".join(f"Content-Type: multipart/mixed; boundary=b{n}\n\n--b{n}\n" for n in range(3000))
FILES = {
    "large.docx": (lambda: docx(paragraph(" " * 60_000_000)), "may unpack to 50 MB"),
    "tags.docx": (lambda: docx("<w:p/>" * 3_000_000), "1,000,000 tags"),
    "attributes.docx": (
        lambda: docx(("<w:p " + " ".join(f'a{n}=""' for n in range(50)) + "/>") * 100_000),
        "1,000,000 tags",
    ),
    "deep.docx": (lambda: docx("<w:ins>" * 100_000 + "</w:ins>" * 100_000), "nested too deeply"),
    "pages.pdf": (lambda: pdf(*[""] * 2001), "may have 2,000 pages"),
    "longest.pdf": (lambda: pdf(*[lines("It was read.")] * 2000), "It was read."),
    "deep.html": (lambda: b"<div>" * 1_000_000, "nested 2,048 deep"),
    "deepest.html": (lambda: b"<div>" * 2000 + b"<p>It was read.", "It was read."),
    "large.html": (lambda: b"<p>a" * 11_000_000, "may have 40 MB"),
    "tags.html": (lambda: b"<p>a" * 9_000_000, "500,000 tags"),
    "long.html": (lambda: b"<p>It was <b>read</b>." * 30_000, "It was read."),
    "formula.txt": (lambda: b"<p><math>" + b"<mrow>" * 2000 + b"</mrow></math></p>", "nested too deeply"),
    "deepest.md": (lambda: b"> " * 90 + b"It was read.", "It was read."),
    "deep.eml": (NESTED_MAIL.encode, "nested too deeply"),
}


@pytest.mark.parametrize("name", FILES)
def test_limit(name):
    make, answer = FILES[name]
    done = subprocess.run([sys.executable, "-c", CAPPED, name], input=make(), capture_output=True)
    assert answer in done.stdout.decode(), done.stderr.decode()[-2000:]
