import re
from email.message import EmailMessage

import pytest

from tests import CASES
from tests.documents import read, read_case
from trainables.text.decoding import forget_warnings
from trainables.text.sentences import split_sentences

BODY = [
    "The staff café will close on Friday so that the kitchen floor can be replaced before the inspection.",
    "We’ll serve sandwiches in the lobby until it reopens.",
    "Please return any trays by Thursday evening.",
]
TEXT = " ".join(BODY)
REPLY = ["Yes, Thursday works for the audit.", "I have booked the small room."]
QUOTE = "> Could you check whether the\n> finance team is free?\n>\n>> They come early.\n"


def mail(text=TEXT, **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "renee@example.org", "Closure"
    message.set_content(text, **options)
    return message


def test_the_body_is_decoded_and_read_once(caplog):
    for line_end in (b"\n", b"\r\n", b" \n"):
        content = re.sub(rb"(?<=.)\n", line_end, (CASES / "quoted-printable.eml").read_bytes())
        assert read(content, "a.eml").sentences == BODY
    html = f"<!DOCTYPE html><html><style>p {{}}</style><body><p>{'<br>'.join(BODY)}</p></body></html>"
    both, only_html = mail(cte="base64"), mail(" ")
    for message in (both, only_html):
        message.add_alternative(html, subtype="html")
    both.add_attachment("Not the body.", filename="menu.txt")
    forget_warnings()
    for message in (both, only_html, mail(html, subtype="html"), mail(charset="cp1252", cte="8bit")):
        assert (
            read(bytes(message)).sentences == read(bytes(message).replace(b"\n", b"\r\n")).sentences == BODY
        )
    assert "the attachment 'menu.txt' was not read" in caplog.text


@pytest.mark.parametrize("declared", ["", "; charset=us-ascii", "; charset=unknown-8bit"])
def test_a_charset_that_says_nothing_is_detected(declared):
    assert read(f"From: a@example.org\nContent-Type: text/plain{declared}\n\n{BODY[0]}").sentences == BODY[:1]


def test_flowed_lines_are_joined():
    text = "To: a\nContent-Type: text/plain; format=flowed; delsp=yes\n\nWe met  \nTom in Os \nlo.\n"
    assert read(text).sentences == ["We met Tom in Oslo."]


def test_a_memo_is_not_a_mail():
    assert read("To: all staff\nFrom: Tom\n\nWe close.").sentences == [
        "To: all staff",
        "From: Tom",
        "We close.",
    ]


@pytest.mark.parametrize(
    "attribution",
    [
        "On Mon, 3 Mar 2025 at 16:02, Tom Aldous <\ntom@example.org> wrote:\n",
        "Am 03.03.2025 um 16:02 schrieb Tom Aldous:\n\n",
        "Le 3 mars 2025, Tom <tom@example.org> a écrit :\n",
        "Tom Aldous wrote:\n",
    ],
)
def test_a_reply_is_read_without_what_it_quotes(caplog, attribution):
    forget_warnings()
    reply = " ".join(REPLY)
    for text in (f"{reply}\n\n{attribution}{QUOTE}", f"{attribution}{QUOTE}\n{reply}"):
        assert split_sentences(text) == read(bytes(mail(text))).sentences == REPLY
    assert "quotes was left out" in caplog.text
    assert read_case("quoted-reply.txt").sentences == REPLY


def test_any_other_quotation_is_whole_sentences():
    quoted = ["Could you check whether the finance team is free?", "They come early."]
    assert split_sentences(f"{REPLY[0]}\n{QUOTE}") == [REPLY[0], *quoted]
    assert split_sentences(f"Tom wrote:\n{QUOTE}") == quoted
    assert split_sentences("The risk was high at ages\n> 65 in both trials.")[-1].endswith(
        "> 65 in both trials."
    )


def test_the_headers_of_an_earlier_mail_are_no_sentences():
    headers = "-----Original Message-----\nFrom: Tom\nSent: Monday, 3 March 16:02\nTo: Ida\nSubject: Audit\n"
    assert split_sentences(f"{REPLY[0]}\n\n{headers}\nThey come early.") == [REPLY[0], "They come early."]
