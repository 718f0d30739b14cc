import csv
import io
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files import read_memories, read_requests

SECRET = "Veldtmoor"
NAMES = [
    *(
        "text",
        "memory",
        "subjects",
        "subject",
        "id",
        "kind",
        "role",
        "occurred_at",
        "expiration_date",
        "importance",
    ),
    *(
        "metadata",
        "metadata.x",
        "agent_id",
        "tags",
        "pinned",
        "evidence_count",
        "parameters",
        "outcome",
    ),
]
FRAGMENTS = [
    *"\"',;|\t\n\r\\{}[]: -+/.%=é\0\ufeffTZ²٣",
    *(
        SECRET,
        "2026",
        "03",
        "31",
        "99",
        "9" * 30,
        "1e999",
        "null",
        "March",
        "pm",
        "UTC",
        "2026-03-25",
        "09:30",
    ),
]
noise = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | noise,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(noise, inner, max_size=3),
    max_leaves=5,
)
STARTS = [
    *(
        "",
        "text,subjects,occurred_at\n",
        "type;identifiers;received\n",
        "text,subject,expires_at\na,b,",
    ),
    *('{"text": "', '{"results": [', '[{"text": "a", "subjects": '),
]


def check(read, content, reader=read_memories):
    """Either rows that are good or bad, or Invalid; and no message repeats a value."""
    try:
        rows = read(content, reader)
    except Invalid as error:
        assert SECRET not in str(error)
        return
    for row in rows:
        assert (row.fields is None) == bool(row.error) == (not row.key)
        assert SECRET not in repr(row)
        json.dumps(row.fields, allow_nan=False, ensure_ascii=False).encode()


@settings(max_examples=400)
@given(
    st.sampled_from(STARTS),
    noise,
    st.binary(max_size=4),
    st.sampled_from([read_memories, read_requests]),
)
def test_any_bytes(read, start, text, junk, reader):
    check(read, (start + text).encode(), reader)
    check(read, (start + text).encode() + junk, reader)


@settings(max_examples=400)
@given(st.dictionaries(st.sampled_from(NAMES), anything, max_size=3))
def test_any_value_in_any_field(read, fields):
    check(read, json.dumps({"text": SECRET, "subjects": [SECRET]} | fields))


@given(
    st.lists(
        st.tuples(
            noise.map(lambda text: f"<{text}>".replace("\r", "")), st.text("ab 0|,", min_size=1)
        ),
        min_size=1,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8-sig", "utf-16", "utf-32"]),
)
def test_what_the_standard_writers_write_is_read_back(read, pairs, delimiter, encoding):
    memories = [{"text": text, "subjects": [f"0{subject}"]} for text, subject in pairs]
    sheet = io.StringIO()
    csv.writer(sheet, delimiter=delimiter).writerows(
        [
            ("text", "subjects"),
            *((memory["text"], json.dumps(memory["subjects"])) for memory in memories),
        ]
    )
    from_csv, from_json = (
        read(sheet.getvalue().encode(encoding)),
        read(json.dumps(memories).encode(encoding)),
    )
    assert [row.fields for row in from_csv] == [row.fields for row in from_json] == memories
    assert [row.key for row in from_csv] == [row.key for row in from_json]
