import zipfile

import pytest

from tests.documents import STORY, docx, paragraph, read, read_case, run
from trainables.errors import InputError
from trainables.text.decoding import forget_warnings


def test_each_paragraph_is_read():
    assert read_case("minutes.docx").sentences == STORY


@pytest.mark.parametrize(
    ("written", "said"),
    [
        (f"<w:del><w:r><w:delText>40</w:delText></w:r></w:del><w:ins>{run('25')}</w:ins>", "25"),
        (f"<w:moveFrom>{run('40')}</w:moveFrom><w:moveTo>{run('25')}</w:moveTo>", "25"),
        (run("40", "<w:strike/>") + run("25"), "25"),
        (run("40", "<w:dstrike/>") + run("25"), "25"),
        (run("40", "<w:vanish/>") + run("25"), "25"),
        (run("10") + run("6", '<w:vertAlign w:val="superscript"/>'), "10⁶"),
        (f'<w:fldSimple w:instr="REF a">{run("Table 2")}</w:fldSimple>', "Table 2"),
        (f"<w:sdt><w:sdtContent>{run('25')}</w:sdtContent></w:sdt>", "25"),
        (
            f"<w:r><w:ruby><w:rt>{run('やね')}</w:rt><w:rubyBase>{run('屋根')}</w:rubyBase></w:ruby></w:r>",
            "屋根",
        ),
        (
            "<m:oMath><m:sSup><m:e><m:r><m:t>10</m:t></m:r></m:e><m:sup><m:r><m:t>6</m:t></m:r></m:sup>"
            "</m:sSup></m:oMath>",
            "10^(6)",
        ),
        (
            "<w:r><w:t>nine</w:t><w:br/><w:t>or</w:t><w:tab/><w:t>ten</w:t><w:cr/><w:t>days</w:t></w:r>",
            "nine or ten days",
        ),
        (run("&lt;b&gt; **2*3*4**"), "<b> **2*3*4**"),
    ],
)
def test_a_sentence_keeps_its_meaning(written, said):
    assert read(docx(paragraph("It was ", written, " in all."))).sentences == [f"It was {said} in all."]


def test_tables_and_footnotes_are_read():
    rows = [("Town", "Vans"), ("Oslo", "12")]
    table = "".join(
        f"<w:tr>{''.join(f'<w:tc>{paragraph(cell)}</w:tc>' for cell in row)}</w:tr>" for row in rows
    )
    body = paragraph(STORY[0], '<w:r><w:footnoteReference w:id="2"/></w:r>', " " + STORY[1])
    found = read(docx(f"{body}<w:tbl>{table}</w:tbl>{paragraph('12')}", footnote=paragraph(STORY[2])))
    assert found.sentences == [STORY[0] + "[1]", STORY[1], "Town Vans", "Oslo 12", "12", STORY[2]]


def test_what_cannot_be_read_is_announced(caplog):
    forget_warnings()
    assert read(docx(paragraph(STORY[0]) + "<w:altChunk/>"), "a.docx").sentences == STORY[:1]
    assert "a.docx has symbols or embedded documents" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (docx(paragraph(STORY[0]))[:-40], "not a Word file"),
        (docx("<w:p>"), "not a Word file"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "old or encrypted"),
        (docx("", prologue='<!DOCTYPE a [<!ENTITY b "c">]>'), "XML entities"),
        (docx("", compression=zipfile.ZIP_BZIP2), "compressed in a way"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(content, cause):
    with pytest.raises(InputError, match=rf"a\.docx: .*{cause}"):
        read(content, "a.docx")
