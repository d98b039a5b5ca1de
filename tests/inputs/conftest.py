from pathlib import Path

import pytest
import xlsxwriter


@pytest.fixture
def file(tmp_path):
    """Write text, bytes or a sheet's rows under a name, and give the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, list):
            with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
                sheet = book.add_worksheet()
                for number, row in enumerate(content):
                    sheet.write_row(number, 0, row)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def public_files():
    folder = Path(__file__).parents[3] / "shared"
    if not folder.is_dir():
        pytest.skip("The public files are not beside the checkout.")
    return folder
