"""A spreadsheet's sheet, to a table."""

from collections.abc import Sequence
from io import BytesIO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.ingest.formats.cell_tables import find_table
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.table import Table


def read_workbook(name: str, content: bytes, options: ReadOptions) -> Table:
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        tables = {}
        for sheet in _sheets(name, book, options.sheet):
            rows = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            # Empty columns at the left are margins; empty rows stay, to keep the rows' numbers.
            margin = min((_indent(row) for row in rows), default=0)
            rows = [row[margin:] for row in rows]
            if table := find_table(f"{name}, sheet {sheet}", rows, options.date_format):
                tables[sheet] = table
    except CalamineError as error:
        raise WalkfoldError(
            f"{name} is not a readable workbook ({error}). Save it again."
        ) from None
    if not tables:
        raise WalkfoldError(
            f"{name} holds no bars: no row of {options.sheet or 'any sheet'} has a date and a "
            "number. Check the file and --sheet; for unusual dates, give --date-format."
        )
    if len(tables) > 1:
        raise WalkfoldError(
            f"{name} has tables on several sheets: {', '.join(tables)}. "
            "Choose one with --sheet (`sheet` in [data])."
        )
    return tables.popitem()[1]


def _indent(row: Sequence[object]) -> int:
    return next((index for index, cell in enumerate(row) if cell != ""), len(row))


def _sheets(name: str, book: CalamineWorkbook, wanted: str | None) -> list[str]:
    if wanted is None:
        return [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    if found := [sheet for sheet in book.sheet_names if sheet.casefold() == wanted.casefold()]:
        return found
    raise WalkfoldError(f"{name} has no sheet {wanted!r}. {suggest(wanted, book.sheet_names)}")
