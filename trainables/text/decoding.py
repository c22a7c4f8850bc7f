"""From bytes to characters, for documents, corpora and study files alike, and warnings about text.

A warning is given once, however many documents of a corpus it applies to.
"""

import functools
import io
import logging
import re

from trainables.errors import InputError

# What programs print to colour or rewrite a terminal's text: CSI and OSC sequences, and a charset's reset.
TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B(?=\x1b\[))")
_CONTROLS = re.compile(TERMINAL_CODE.pattern.encode())
_SAMPLE = 1 << 20  # bytes from which an encoding is told


@functools.cache
def warn_once(message: str) -> None:
    """Log a warning, unless it has been given since `forget_warnings`."""
    logging.getLogger("leadsum").warning(message)


def forget_warnings() -> None:
    """Start afresh, as for another corpus."""
    warn_once.cache_clear()


def decode(content: bytes, name: str, given: str | None = None) -> str:
    """All of a file's characters, with "\\n" at the end of each line. The arguments are `find_encoding`'s."""
    encoding = find_encoding(content[:_SAMPLE], name, given) if content else "utf-8"
    try:
        return re.sub(r"\r\n?", "\n", content.decode(encoding).removeprefix("\ufeff"))
    except UnicodeError:
        raise undecodable(name, encoding) from None


def find_encoding(start: bytes, name: str, given: str | None = None) -> str:
    """The encoding that the user gave, or else the one that chardet finds.

    Args:
        start: The file's bytes, or the first of them.
        name: What to call the file in messages.
        given: The value of `--encoding`, if any.
    """
    import chardet

    if given:
        check_encoding(given)
        return given
    # To chardet, text with terminal codes is binary, and text with page breaks is not ASCII.
    sample = _CONTROLS.sub(b"", start).replace(b"\f", b"\n")
    found = chardet.detect(sample, max_bytes=len(sample) + 1, prefer_superset=False, compat_names=False)
    encoding = found["encoding"]
    if encoding is None:
        raise InputError(
            f"{name} is neither text nor a known binary format; it starts with {start[:12]!r}. "
            "If it is text, name its encoding with --encoding."
        )
    if encoding == "ascii":  # the rest of the file may have accents
        return "utf-8"
    if not encoding.startswith(("utf-8", "utf-16", "utf-32")):
        warn_once(f"Reading text as {encoding}, which is a guess. If letters look wrong, give --encoding.")
    return encoding


def check_encoding(encoding: str) -> None:
    """Refuse a name that is not that of a text encoding."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding, errors="ignore").read()
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding called {encoding!r}. "
            "--encoding takes Python's names, such as utf-8, cp1250, koi8-r or shift_jis."
        ) from None


def undecodable(where: str, encoding: str) -> InputError:
    """The error for bytes that are not in the encoding that they were read with."""
    return InputError(
        f"{where}: these bytes are not {encoding}. "
        "Name the file's encoding with --encoding, or save it as UTF-8."
    )
