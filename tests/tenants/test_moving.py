"""What must survive `tenant export` and `import`."""

from memwarden.gateway.doors.cli.files import ReadOptions, read_memories
from memwarden.gateway.doors.cli.files.rows import digest


def test_categories_are_read_and_the_row_keeps_the_key_that_it_had(tmp_path):
    file = tmp_path / "memories.csv"
    file.write_text("text,subjects,categories\nOn leave,u1,health\nSoup,u1,Health;food\n")
    topic, mixed = read_memories(file, ReadOptions())
    row = {"text": "On leave", "subjects": ["u1"]}
    assert topic.fields == row | {"categories": ["health"]}
    assert topic.key == digest(row | {"metadata": {"categories": ["health"]}})
    assert mixed.fields["categories"] == ["health"]
    assert mixed.fields["metadata"] == {"categories": ["Health", "food"]}
