import re

import pytest

from tests.documents import PICTURE, STORY, lines, pdf, read
from trainables.errors import InputError
from trainables.text.decoding import forget_warnings

HALVES = ["The town library will close for nine", "weeks while its roof is replaced."]


def test_a_sentence_runs_on_across_columns_pages_heads_and_footnotes():
    def page(number, *parts):
        return lines(f"Annual Report {number}", y=800) + "".join(parts) + lines(f"Page {number} of 2", y=40)

    first = page(
        1,
        lines("Repairs", y=760, size=16),
        lines("Staff hope to reopen before the autumn", "term. The town library will close for nine"),
        lines("weeks while its roof", "is replaced. Coun-", "cillors approved the work on", x=320),
        lines("A note in small print.", y=90, size=8),
    )
    second = page(
        2,
        lines(
            "Tuesday after a winter of leaks. A van will", "carry books to four villages during the closure."
        ),
    )
    found = read(pdf(first, second))
    assert found.sentences == ["Repairs", STORY[4], *STORY[:3], "A note in small print."]
    assert found.pages == [1, 1, 1, 1, 2, 1]


def test_double_spaced_lines_and_pages_of_one_line_are_not_taken_for_running_heads():
    spaced = [lines(HALVES[0]) + lines(HALVES[1], y=716) + lines(STORY[number], y=692) for number in (1, 2)]
    assert read(pdf(*spaced)).sentences == [STORY[0], STORY[1], STORY[0], STORY[2]]
    assert read(pdf(*(lines(f"This is page {number}.") for number in (1, 2, 3)))).pages == [1, 2, 3]


def test_an_exponent_stays_one():
    page = "BT /F 10 Tf 72 700 Td (It holds 10) Tj /F 7 Tf 4 Ts (6) Tj /F 10 Tf 0 Ts ( litres.) Tj ET"
    assert read(pdf(page)).sentences == ["It holds 10⁶ litres."]


@pytest.mark.parametrize("scan", [PICTURE, PICTURE + lines("Scanned by the archive", y=20)])
def test_scanned_pages_are_named(caplog, scan):
    forget_warnings()
    found = read(pdf(lines(*HALVES), scan, "", lines(STORY[1])), "report.pdf")
    assert found.pages[-1] == 4
    assert "report.pdf: 1 of its 4 pages (2) are scanned" in caplog.text
    with pytest.raises(InputError, match=r"report\.pdf: .* scanned"):
        read(pdf(scan, scan), "report.pdf")


@pytest.mark.parametrize("content", [b"", b"%PDF-1.4\n1 0 obj", b"<html>Not found</html>"])
def test_a_damaged_file_is_named(content):
    with pytest.raises(InputError, match=r"a\.pdf: This PDF is damaged"):
        read(content, "a.pdf")


def test_real_files(shared_data):
    def sample(name):
        return read((shared_data / "documents" / "pdf" / f"{name}.pdf").read_bytes())

    columns = sample("multicolumn")
    assert columns.pages[columns.sentences.index("Nam feugiat lacus vel est.")] == 1  # it ends on page 2
    prose = [text for text, page in zip(columns.sentences, columns.pages, strict=True) if page < 3][4:]
    assert all(re.fullmatch(r"[A-Z][A-Za-z,; ]+\.", sentence) for sentence in prose)
    book = sample("GeoTopo-komprimiert").sentences
    assert "Sei (X, T) ein topologischer Raum und Y ⊆ X." in " ".join(book)
    assert not [
        sentence for sentence in book if re.search(r"\d\. [A-ZÄÖÜ]{4}", sentence)
    ]  # its running heads
    assert len(set(sample("pdflatex-4-pages").sentences)) == 10  # one paragraph, repeated over four pages
    for name, cause in [("libreoffice-writer-password", "encrypted"), ("grayscale-image", "scanned")]:
        with pytest.raises(InputError, match=cause):
            sample(name)
