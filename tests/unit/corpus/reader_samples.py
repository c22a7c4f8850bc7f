"""One small corpus, and the bytes that other programs would write for it."""

import csv
import io
import json
import tarfile
import zipfile

import openpyxl
import pyarrow
from pyarrow import ipc, parquet

from trainables.corpus.readers import ReadOptions, read_corpus

EXPECTED = [
    (["José’s café opened.", "Tea costs £5; cake, more."], ["A café opened.", "It is dear."]),
    (['"Run," she said.', "Nobody ran."], ["Nobody ran."]),
]
ROWS = [{"article": " ".join(article), "highlights": " ".join(summary)} for article, summary in EXPECTED]


def contents(path, **options):
    return [
        (document.sentences, document.reference) for document in read_corpus(path, ReadOptions(**options))
    ]


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def as_json_lines(rows=ROWS):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_csv(rows=ROWS, delimiter=",", newline="\n"):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=newline).writerows(as_cells(rows))
    return out.getvalue()


def as_cells(rows=ROWS):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def as_excel(**sheets):
    workbook, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(out)
    return out.getvalue()


def as_arrow(writer=ipc.new_stream):
    table, out = pyarrow.Table.from_pylist(ROWS), io.BytesIO()
    with writer(out, table.schema) as file:
        file.write_table(table)
    return out.getvalue()


def as_parquet():
    return as_arrow(parquet.ParquetWriter)


def as_examples():
    def field(number, data):
        size = bytes([len(data)]) if len(data) < 128 else bytes([len(data) & 127 | 128, len(data) >> 7])
        return bytes([number << 3 | 2]) + size + data

    def feature(name, text):
        return field(1, field(1, name.encode()) + field(2, field(1, field(1, text.encode()))))

    examples = [field(1, b"".join(feature(*item) for item in row.items())) for row in ROWS]
    return b"".join(len(example).to_bytes(8, "little") + example for example in examples)


def as_zip(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def as_tar(files, mode="w:gz"):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()
