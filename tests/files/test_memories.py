import json
import re
import tracemalloc

import pytest

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files import ReadOptions, read_memories
from memwarden.gateway.doors.cli.files.options import MAX_ROW
from tests.support.servers import public_data

MEMORIES = [
    {
        "text": 'Zoë said "hi";\nthen left',
        "subjects": ["007"],
        "source": "verified_tool",
        "occurred_at": "2026-03-25T09:30:00Z",
        "importance": 0.8,
        "metadata": {"channel": "chat"},
    },
    {"text": "Café – €5", "subjects": []},
]
CSV = (
    "text,subjects,source,occurred_at,importance,metadata.channel\n"
    '"Zoë said ""hi"";\nthen left",007,verified_tool,2026-03-25T09:30:00Z,0.8,chat\n'
    "Café – €5,[],,,,\n"
)
JSONL = "".join(json.dumps(memory) + "\n" for memory in MEMORIES)
SPELLINGS = {
    "bom": CSV.encode("utf-8-sig"),
    "utf-16 tabs": CSV.replace(",", "\t").encode("utf-16"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CSV.replace("\n", "\r"),
    "german excel": "sep=;\n"
    + CSV.replace(",", ";").replace("0.8", "0,8").replace("2026-03-25T", "25.03.2026 "),
    "title": "Memories\nSubject,all of them\n,,,\n\n" + CSV + ",,,,,\n\n",
    "header": " Text ,SUBJECTS,Source,Occurred At,Importance,Metadata.Channel,"
    + CSV[CSV.index("\n") :],
    "values": CSV.replace("verified_tool", " Verified Tool")
    .replace("0.8", "80 %")
    .replace("007", '="007"'),
    "repeated header, short row": CSV.replace("Café", CSV.split("\n")[0] + "\nCafé").replace(
        ",,,,", ""
    ),
    "delimiter after each row": CSV.replace("chat\n", "chat,\n").replace(",,,,", ",,,,,"),
    "row numbers": "," + CSV.replace('"Zoë', '0,"Zoë').replace("Café", "1,Café"),
    "json lines": JSONL,
    "json lines, windows": JSONL.replace("\n", "\r\n\r\n").encode("utf-16"),
    "array": json.dumps(MEMORIES),
    "fenced": f"```json\n{json.dumps(MEMORIES, indent=1)}\n```\n",
    "objects": "".join(json.dumps(memory, indent=1) for memory in MEMORIES),
    "wrapped": json.dumps(
        {"subject": "007", "accesses": [{"by": "]"}], "memories": MEMORIES, "next_cursor": None}
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_rows_and_keys(read, name):
    rows = read(SPELLINGS[name])
    assert [row.error or row.fields for row in rows] == MEMORIES
    assert [row.key for row in rows] == [row.key for row in read(CSV)]


def test_keys_do_not_change_between_releases(read):
    assert read(CSV)[0].key == "1-63798462c0463138881265df5c943abb1a864167789d9cc1eef6b3441d8157ef"


def test_keys_tell_apart_what_differs(read):
    rows = read("id,text,subject\n,yes,7\n,yes,7\n,yes,07\n1,yes,7\n2,yes,7\n,Yes,7\n")
    assert rows[0].key == rows[1].key
    assert len({row.key for row in rows}) == 5


def test_rows_know_their_line_and_position(read):
    assert [(row.line, row.position) for row in read(CSV)] == [
        (2, len(CSV.encode())),
        (4, len(CSV.encode())),
    ]
    assert [row.line for row in read('{"results": [\n{"text":\n"a"},\n\n5]}')] == [2, 5]


def test_mem0_fields_are_mapped(read):
    item = {
        **{
            "id": "a1",
            "memory": "Paid",
            "hash": "f0",
            "metadata": {"source": "chat"},
            "user_id": "u1",
        },
        **{"run_id": "t7", "agent_id": "bot", "role": "assistant", "expiration_date": "2030-01-01"},
        **{"created_at": "2026-01-05T05:13:26.875561-08:00", "updated_at": None},
    }
    [row] = read(json.dumps({"results": [item]}), timezone="Asia/Tokyo")
    assert row.fields == {
        "text": "Paid",
        "subjects": ["u1"],
        "session": "t7",
        "source": "model_summary",
        "occurred_at": "2026-01-05T13:13:26.875561Z",
        "expires_at": "2030-01-02T00:00:00Z",
        "metadata": {"source": "chat", "run_id": "t7", "agent_id": "bot", "role": "assistant"},
    }


def test_a_real_mem0_export():
    rows = read_memories(public_data("mem0_export.json"), ReadOptions())
    assert [row.fields["subjects"] for row in rows] == [["cust-b"]] * 3


def test_own_output_loses_only_its_read_only_fields(read):
    write = {
        **MEMORIES[0],
        "derived_from": ["m0"],
        "role": "tool",
        "pinned": False,
        "steps": ["boil", "wait", "boil"],
    }
    shown = {
        "id": "m1",
        "version": 2,
        "created_at": "2026-05-01T00:00:00Z",
        "owner": "bot",
        "versions": [{}],
    }
    content = json.dumps({"memories": [write | shown | {"team": None, "score": 0.3}]})
    assert read(content)[0].fields == write
    assert "derived_from" not in read(content, ignore_columns=("derived_from",))[0].fields


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Ann called,,", "subjects is missing"),
        (",u1,", "text is missing"),
        ("Ann called,u1;u2,", "--list-separator"),
        ("Ann called,1.23457E+11,", "export the column as text"),
        ("Ann called,42.0,", "export the column as text"),
        ("Ann called,u1\u200b,", "invisible"),
        ("Ann called,u1,high", "importance: must be a number"),
        ("Ann called,u1,0,5", "more cells than the header"),
        ("Ann called, twice,1,", "more cells than the header"),
        ('"Ann\ncalled" twice,u1,', "runs to line 3"),
    ],
)
def test_a_bad_csv_row_is_reported_and_reading_goes_on(read, row, cause):
    bad, good = read(f"text,subjects,importance\n{row}\nfine,u1,\n")
    assert (bad.line, bad.fields, good.error) == (2, None, None)
    assert cause in bad.error


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"text": "a"}', "subjects is missing"),
        ('{"text": "a", "subjects": null}', "subjects is missing"),
        ('{"text": "a", "subjects": [""]}', "empty value"),
        ('{"text": "a", "subjects": ["u1"], "subjects": []}', "same key twice"),
        ('{"text": "a", "subjects": ["u1"], "user_id": "u2"}', "differ"),
        (
            '{"text": "a", "subjects": [], "clasification": "restricted"}',
            "did you mean classification",
        ),
        ('{"text": "a", "subjects": [], "ann@example.org": 1}', "unknown column number 3"),
        ('{"text": "\\ud800", "subjects": []}', "surrogate"),
        ('{"text": "a", "subjects": [], "importance": NaN}', "NaN"),
        ('{"text": "a", "subjects": [], "results": []}', "column|list of rows"),
        ('{"text": a}', "not valid JSON"),
        pytest.param('{"metadata": ' + "[" * 5000 + "]" * 5000 + "}", "nested", id="deep"),
    ],
)
@pytest.mark.parametrize("frame", ["{}\n{}\n", "[{},\n{}]"])
def test_a_bad_json_row_is_reported_and_reading_goes_on(read, frame, row, cause):
    bad, good = read(frame.format(row, '{"text": "fine", "subject": 7}'))
    assert (bad.line, bad.fields, good.fields) == (1, None, {"text": "fine", "subjects": ["7"]})
    assert re.search(cause, bad.error)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "empty"),
        ("Ann called,u1\n", "no header"),
        ("text,kind\na,episodic\n", "no column subjects"),
        ("text,subject,Remarks\na,u1,b\n", 'line 1: unknown column "Remarks".*--ignore-columns'),
        ("text,Text,subject\na,b,u1\n", "two columns"),
        ('[{"text": "a", "subjects": []},\n{"text": "b', "line 2: .*cut short"),
        ('[{"text": "a", "subjects": []}\n{"text": "b"}]', "line 2: .*comma"),
    ],
)
def test_a_fault_of_the_whole_file_raises(read, content, cause):
    with pytest.raises(Invalid, match=cause):
        read(content)


def test_a_value_without_a_header_is_not_dropped(read):
    assert "cell 2 has no header" in read("text,,subject\na,b,u1\n")[0].error


def test_an_unclosed_quote_says_what_was_not_read(read):
    [row] = read('text,subject\n"a,u1\nb,u2\n')
    assert "rest of the file was not read" in row.error


def test_options_settle_columns_and_lists(read):
    [row] = read(
        "Note:Customers:Remarks:Zip\na:u1|u2:b:01234\n",
        delimiter=":",
        list_separator="|",
        ignore_columns=("remarks",),
        rename_columns=("note=text,customers=subjects", "zip=metadata.zip"),
    )
    assert row.fields == {"text": "a", "subjects": ["u1", "u2"], "metadata": {"zip": "01234"}}
    assert read("text,user_id\na,auth0|12\n")[0].fields["subjects"] == ["auth0|12"]


@pytest.mark.parametrize(
    "option",
    [
        {"delimiter": ";;"},
        {"timezone": "../x"},
        {"timezone": "Europe"},
        {"list_separator": ""},
        {"rename_columns": ("note",)},
        {"rename_columns": ("note=nothing",)},
    ],
)
def test_a_bad_option_names_its_flag(read, option):
    with pytest.raises(Invalid, match="--" + next(iter(option)).replace("_", "-")):
        read(CSV, **option)


@pytest.mark.parametrize(
    "frame",
    [
        'text,subject\n"@\nnot a row,u2",u1\nfine,u1\n',
        '{"text": "@"}\n{"text": "fine", "subject": "u1"}\n',
        '{"results": [{"text": "@"}, {"text": "fine", "subject": "u1"}]}',
    ],
)
def test_a_huge_row_is_skipped_without_being_held(save, frame):
    path = save(frame.replace("@", "x" * 8 * MAX_ROW))
    tracemalloc.start()
    try:
        bad, good = read_memories(path, ReadOptions())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "longer than" in bad.error
    assert good.fields == {"text": "fine", "subjects": ["u1"]}
    assert peak < 6 * MAX_ROW


def test_a_long_array_streams(save):
    path = save(json.dumps({"results": MEMORIES * 5000}))
    assert next(read_memories(path, ReadOptions())).position < path.stat().st_size / 4


@pytest.mark.parametrize(
    ("cell", "subjects"),
    [("{u42}", ["u42"]), ("{u1, u2}", ["u1", "u2"]), ('{"a, \\"b",c}', ['a, "b', "c"]), ("{}", [])],
)
def test_a_postgresql_array_is_a_list(read, cell, subjects):
    [row] = read(f"text\tsubjects\nLikes tea\t{cell}\n")
    assert row.fields["subjects"] == subjects


@pytest.mark.parametrize(
    "cell", ["{{u1},{u2}}", "{u1,NULL}", "{u1,,u2}", '{"id": 1}', "TBC", "n/a"]
)
def test_what_is_no_id_and_no_plain_array_is_refused(read, cell):
    [row] = read(f"text\tsubjects\nLikes tea\t{cell}\n")
    assert row.error.startswith("subjects:")


def test_a_row_marked_deleted_is_not_imported_as_live(read):
    text = "text,subject,state\nLikes tea,u1,Deleted\nLikes tea,u1,active\nLikes tea,u1,\n"
    deleted, active, unmarked = read(text)
    assert "deleted" in deleted.error
    assert active.key == unmarked.key == read(text, ignore_columns=("state",))[0].key


@pytest.mark.parametrize(
    ("row", "text"),
    [(" a ,u1", "a"), ('" a ",u1', " a "), ('\t"a,b" ,u1', "a,b"), ('\ufeff"a",u1', "a")],
)
def test_space_around_a_cell_counts_only_inside_quotes(read, row, text):
    [found] = read(f"text,subject\n{row}\n")
    assert found.fields["text"] == text


@pytest.mark.parametrize(
    "frame", ["[@,]", '{"results": [@], "n": -1.5e3,}', '// "a\n[@] # b', "@,"]
)
def test_json_may_have_spare_commas_and_remarks(read, frame):
    [row] = read(frame.replace("@", json.dumps(MEMORIES[0])), format="json")
    assert row.fields == MEMORIES[0]
