"""The one place where users' files are read. No error repeats a value from the file.

Files:
- JSON is an array of rows, or an object that has one under `memories`, `results` or `requests`.
- Text is UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends. Cells are parted by commas,
  semicolons, tabs or bars, or as Excel's `sep=` line says.
- The header is the first row that names the required columns, within 100 rows and 65,536
  characters. Titles above it, empty rows, repeated headers and row numbers are passed over.
- Of a workbook, each visible sheet with the header is read. A formula gives its saved result, and
  a number is an id as it is shown. An id that became a date, a fraction or a number of over 15
  digits is a bad row. A workbook cannot come from standard input. Save `.xls` and `.ods` as
  `.xlsx` first.
- Reading stops at a fault of the whole file: no header, an unknown column, broken JSON structure
  or bytes in another encoding. A row of twice the limit may stop it too.

Cells, where an empty one takes the default of a write:
- `subjects` is one id, a JSON list, a PostgreSQL array or `[]`, and is never empty. `subject` and
  `user_id` are one id, never split. A placeholder such as `NULL` or `TBC` is refused, except
  inside a JSON list.
- `tags` and `derived_from` are JSON, or parted by semicolons, commas or bars. Other lists, such
  as `steps`, are JSON or parted by semicolons.
- `metadata`, `authority` and `parameters` are JSON, or one column a key: `metadata.channel`. Such
  a cell stays text, and its key keeps its case unless the header is capitalised.
- `importance` is `0.8`, `0,8` or `80%`. `pinned` is true, yes, 1, false, no or 0.
- An unknown `state`, such as `deleted`, is a bad row. `id` only tells rows apart. Fields that the
  gateway computes, such as `version`, are not read.
- Times are ISO 8601, `25.03.2026`, `3/25/26 9:30 AM`, `25 March 2026`, Unix seconds or
  milliseconds, or a spreadsheet's day numbers. Months may be English, German, French, Spanish,
  Italian or Dutch. Two-digit years run from 1969 to 2068. A missing day or year, a zone's
  abbreviation other than UTC or GMT, and a time that a clock change skips or repeats are errors.
- A request's `identifiers` are a JSON list, or as people type them: `Zoe Brandt <zoe@example.org>`.

From mem0:
- `memory`, `user_id`, `run_id` and `created_at` are the text, subject, session and `occurred_at`.
  A row without `user_id` needs `"subjects": []`.
- `id` goes on working in the mem0 class for the importing principal, and an edited row is a new
  version. `expiration_date` is the end of that day in UTC. An assistant's row is `model_summary`.
- Its other ids, `role` and `categories` are kept in `metadata`. `hash`, `updated_at`, `score`,
  `text_lemmatized`, `structured_attributes` and `relations` are not read.
"""

from memwarden.gateway.doors.cli.files.memories import read_memories
from memwarden.gateway.doors.cli.files.officer import read_requests
from memwarden.gateway.doors.cli.files.options import ReadOptions, Row
from memwarden.gateway.doors.cli.files.prose import paragraphs, read_texts
from memwarden.gateway.doors.cli.files.text import TextReader, open_text

__all__ = [
    "ReadOptions",
    "Row",
    "TextReader",
    "open_text",
    "paragraphs",
    "read_memories",
    "read_requests",
    "read_texts",
]
