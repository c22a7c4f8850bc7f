"""PDFs and Word files, written from their specifications and by none of the libraries that read them."""

import io
import zipfile

from tests import CASES
from trainables.text.files import read_file

STORY = [
    "The town library will close for nine weeks while its roof is replaced.",
    "Councillors approved the work on Tuesday after a winter of leaks.",
    "A van will carry books to four villages during the closure.",
    "The repairs are expected to cost 310,000 pounds.",
    "Staff hope to reopen before the autumn term.",
]
PICTURE = "q 595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID a EI Q "
_W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
_M = 'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'


def read(content, name="file"):
    return read_file(content.encode() if isinstance(content, str) else content, name)


def read_case(name):
    return read((CASES / name).read_bytes(), name)


def lines(*texts, x=72, y=740, size=10):
    """What sets these lines one below another on a page."""
    return f"BT /F {size} Tf {1.2 * size} TL {x} {y} Td {' T* '.join(f'({text}) Tj' for text in texts)} ET "


def pdf(*pages):
    font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>"]
    for page in pages:
        box = f"/MediaBox [0 0 595 842] /Contents {len(objects) + 2} 0 R"
        objects.append(f"<< /Type /Page /Parent 2 0 R {box} /Resources {font} >>")
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n".encode()


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*parts):
    return f"<w:p>{''.join(part if part.startswith('<') else run(part) for part in parts)}</w:p>"


def docx(body, footnote="", prologue="", compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        document = f"{prologue}<w:document {_W} {_M}><w:body>{body}</w:body></w:document>"
        archive.writestr("word/document.xml", document)
        notes = f'<w:footnotes {_W}><w:footnote w:id="2">{footnote}</w:footnote></w:footnotes>'
        archive.writestr("word/footnotes.xml", notes)
    return file.getvalue()
