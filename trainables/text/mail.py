"""What the sender of a mail wrote: its body, decoded, and without the mail that it quotes."""

import email
import email.policy
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from trainables.text.decoding import decode, warn_once
from trainables.text.markup import fragment_prose

_HEADERS = re.compile(rb"(?:From .*+\n)?(?:[\w-]++:.*+\n(?:[ \t]++\S.*+\n)*+){2,}+")
_PADDING = re.compile(rb"(?im)(^content-transfer-encoding: *+\S++|=)[ \t]++$")  # it would stop the decoding
_QUOTE = re.compile(r"(?m)^(?:>(?:[ \xa0>].*+|\r?)(?:\n|\Z))++")
# In any language, the line before a quotation has a date or an address, and ends in a colon. It may wrap.
_ATTRIBUTION = re.compile(
    r"(?m)^(?:.*\d:\d\d.*+(?<![.!?])\n(?=.{0,60}:\s*+\Z)|(?=.*(?:@|\d:\d\d|wrote:))).*:\s*+\Z"
)
_EARLIER_HEADERS = re.compile(  # as Outlook and Gmail put them above an earlier mail, which they do not mark
    r"(?m)^(?:[-_]{4,}+[\w ]*+-*+\s*?\n)?(?:From|Von|De|Van|Da) ?: .*+\n(?=(?:.*+\n){0,3}.*\d:\d\d)"
    r"(?:[\w-]++ ?: .*+\n){2,6}"
)


def is_mail(start: bytes) -> bool:
    """Whether a file starts with the headers of a mail, and not with a memo's "To:" and "From:"."""
    headers = _HEADERS.match(start)
    return bool(
        headers and re.search(rb"(?im)^(?:mime-version|message-id|received|content-type):", headers[0])
    )


def mail_prose(content: bytes, name: str, encoding: str | None) -> str:
    """The body of a MIME message, once. Attachments are not read, and a warning names them."""
    content = _PADDING.sub(rb"\1", re.sub(rb"\r\n?", b"\n", content.removeprefix(b"\xef\xbb\xbf")))
    message = email.message_from_bytes(content, policy=email.policy.default)
    return without_quotes("\n\n".join(_bodies(message, name, encoding)))


def _bodies(part: Any, name: str, encoding: str | None) -> Iterator[str]:
    if part.is_attachment() or part.get_content_maintype() not in ("text", "multipart", "message"):
        if part.is_attachment() or part.get_content_maintype() != "image":
            warn_once(
                f"{name}: the attachment {part.get_filename() or part.get_content_type()!r} was not read."
            )
    elif part.get_content_subtype() == "alternative" and part.is_multipart():
        forms = (list(_bodies(form, name, encoding)) for form in part.get_payload())
        yield from next((texts for texts in forms if "".join(texts).strip()), [])  # the plainest comes first
    elif part.is_multipart():
        for inner in part.get_payload():
            yield from _bodies(inner, name, encoding)
    else:
        charset = part.get_content_charset()
        charset = None if charset in ("us-ascii", "unknown-8bit") else charset  # what mailers say by default
        text = decode(part.get_payload(decode=True), name, encoding or charset)
        if part.get_content_subtype() == "html":
            yield fragment_prose(text)  # all of it: a mail has no article to be found
        elif str(part.get_param("format")).lower() == "flowed":
            space = "" if str(part.get_param("delsp")).lower() == "yes" else " "
            yield re.sub(r"(?m)^((?!>|-- $).*) \n(?=[^\n>])", rf"\1{space}", text)
        else:
            yield text


def without_quotes(text: str) -> str:
    """A reply less what it quotes after "On Monday, Tom wrote:". Any other quotation only loses its marks."""
    if "\n" not in text:
        return text
    if ": " in text:
        text = _EARLIER_HEADERS.sub("\n", text)
    quotes = list(_QUOTE.finditer(text)) if "\n>" in text else []
    if not quotes:
        return text
    attribution = _ATTRIBUTION.search(text, max(quotes[0].start() - 300, 0), quotes[0].start())
    if attribution:
        text = text[: attribution.start()] + text[attribution.end() :]
        if (reply := _QUOTE.sub("\n", text)).strip():
            warn_once("The earlier mail that a reply quotes was left out.")
            return reply
    return _QUOTE.sub(_unmarked, text)


def _unmarked(quote: re.Match[str]) -> str:
    """One such line may be a wrapped "> 5", and captions begin each turn with ">>"."""
    lines = quote[0].replace(">\xa0", "> ").splitlines()
    if len(lines) < 2 or all(line.startswith(">>") for line in lines):
        return quote[0]
    # A paragraph ends at an empty line, or where the depth of the quotation changes.
    depths = groupby(lines, lambda line: line.strip("> ") and line.removesuffix(line.lstrip("> ")).count(">"))
    return "".join(f"\n{' '.join(line.lstrip('> ').rstrip() for line in run)}\n\n" for _, run in depths)
