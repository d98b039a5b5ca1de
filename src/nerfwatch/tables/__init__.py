"""The one reader of tabular files, for questions and for results. Cells stay text."""

from nerfwatch.tables.bulk import read_large
from nerfwatch.tables.documents import load_json, read_document
from nerfwatch.tables.formats import read_table
from nerfwatch.tables.names import CODE, hidden_id, public_id
from nerfwatch.tables.source import check_archive, check_file, read_text
from nerfwatch.tables.table import Table, as_text, boolean_spellings, plain_name
