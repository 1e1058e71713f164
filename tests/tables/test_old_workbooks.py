"""Excel's two binary formats. No library writes .xlsb, so its few records are packed here, after [MS-XLSB]."""

import struct
import zipfile

import pytest
import xlwt

from cliquewise.tables.inputs import open_table

ROWS = [["city", "size"], ["Łódź", 3], ["Oslo", 2.5], ["Łódź", 7]]
RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def write_xls(path):
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for row, cells in enumerate(ROWS):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)


def record(kind, body=b""):
    return (bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7])) + bytes([len(body)]) + body


def wide(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def write_xlsb(path):
    sheet = record(129) + record(148, struct.pack("<4I", 0, len(ROWS) - 1, 0, 1)) + record(145)
    for row, cells in enumerate(ROWS):
        sheet += record(0, struct.pack("<I13x", row))
        for column, cell in enumerate(cells):
            kind, value = (6, wide(cell)) if isinstance(cell, str) else (5, struct.pack("<d", cell))
            sheet += record(kind, struct.pack("<I4x", column) + value)
    listed = record(156, struct.pack("<2I", 0, 1) + wide("rId1") + wide("data"))
    relations = '<Relationships><Relationship Id="rId1" Type="{}/{}" Target="{}"/></Relationships>'
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", relations.format(RELATION, "officeDocument", "xl/workbook.bin"))
        book.writestr("xl/workbook.bin", record(131) + record(143) + listed + record(144) + record(157) + record(132))
        book.writestr("xl/_rels/workbook.bin.rels", relations.format(RELATION, "worksheet", "worksheets/sheet1.bin"))
        book.writestr("xl/worksheets/sheet1.bin", sheet + record(146) + record(130))


@pytest.mark.parametrize(("name", "write"), [("t.xls", write_xls), ("t.xlsb", write_xlsb)])
def test_the_cells_are_read(tmp_path, name, write):
    write(tmp_path / name)
    frame = open_table(tmp_path / name, {}, None).native
    assert [frame.columns, *map(list, frame.rows())] == ROWS
