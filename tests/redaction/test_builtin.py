"""The built-in model. The rows of languages.jsonl are model-labelled."""

import base64
import json
import random
from pathlib import Path

import huggingface_hub
import pytest
from safetensors import safe_open

from benchmarks.detection import language_scores, left_alone, rows
from memwarden import pacing
from memwarden.errors import Unavailable
from memwarden.inference import fetch, model_folder, shortest_name
from memwarden.inference.layers import TrainedLayers
from memwarden.inference.pieces import LONE_SPACE, Vocabulary
from memwarden.redaction import Detector, apply_actions, builtin
from memwarden.redaction.blobs import without_blobs
from memwarden.stores.search import MULTILINGUAL_EMBEDDER
from tests.support.servers import public_data

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CASES = rows(Path(__file__).parent, "languages")
BLOB = base64.b64encode(random.Random(0).randbytes(30_000)).decode()


@pytest.fixture(scope="module")
def detector():
    return Detector()


@pytest.fixture(scope="module")
def base():
    return model_folder(BASE, "tokenizer.json", "model.safetensors")


@pytest.fixture
def rows_run(monkeypatch):
    """The length of each row that the model is given."""
    lengths = []
    run = TrainedLayers.run

    def counted(self, pieces, shapes):
        lengths.append(len(pieces))
        return run(self, pieces, shapes)

    monkeypatch.setattr(TrainedLayers, "run", counted)
    return lengths


def redacted(detector, text):
    return apply_actions(text, detector.find([text])[0], lambda span: f"<{span.type}>")


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_cases(detector, case):
    result = redacted(detector, case["text"])
    assert [value for value in case["hide"] if value in result] == []
    assert [value for value in case["keep"] if value not in result] == []


@pytest.mark.parametrize("language", ["de", "ru", "zh"])
def test_public_data_figures(detector, language):
    """On every tenth row, so the floors allow for a sample's noise."""
    labelled = rows(public_data("synth.jsonl").parent / "names", language)[::10]
    hidden, precision = language_scores(lambda text: detector.find([text])[0], labelled)
    assert hidden > 75 and precision > 75


def test_plain_german_is_left_alone(detector):
    plain = rows(public_data("synth.jsonl").parent / "plain", "de")
    assert left_alone(lambda text: detector.find([text])[0], plain) > 95


def test_words_are_cut_as_the_base_model_cuts_them(base):
    import tokenizers

    description = json.loads((base / "tokenizer.json").read_bytes())
    description.update(padding=None, truncation=None)
    theirs = tokenizers.Tokenizer.from_str(json.dumps(description)).compile()
    ours = Vocabulary(base / "tokenizer.json")
    for word in " ".join(case["text"] for case in CASES).split():
        ids = theirs.encode(word, add_special_tokens=False).ids
        assert [piece for piece, _ in ours.cut(word)] == [
            each for each in ids if each != LONE_SPACE
        ]


@pytest.mark.parametrize("separator", [". ", "\n", " and then "])
def test_a_long_text_is_read_to_its_end(detector, rows_run, separator):
    given = ["Ingrid", "Tomasz", "Amara", "Kenji", "Fatima", "Diego", "Priya", "Olga"]
    family = ["Solberg", "Kowalczyk", "Nwosu", "Watanabe", "Haddad", "Moreno", "Raman", "Petrova"]
    names = [f"{first} {last}" for first in given for last in family]
    text = separator.join(f"we sent the invoice to {name}" for name in names)
    assert [text[start:end] for start, end, _ in detector.find([text])[0]] == names
    assert len(rows_run) > 5 and max(rows_run) <= 128


def test_an_abandoned_request_stops_between_windows(detector, rows_run):
    def give_up():
        if len(rows_run) > 2:
            raise TimeoutError

    with pacing.paced_by(give_up), pytest.raises(TimeoutError):
        detector.find(["We sent the invoice to Ingrid Solberg. " * 200])
    assert len(rows_run) == 3


@pytest.mark.parametrize("width", [76, len(BLOB)])
def test_base64_does_not_reach_the_model(detector, rows_run, width):
    lines = "\n".join(BLOB[start : start + width] for start in range(0, len(BLOB), width))
    text = f"The scan from Ingrid Solberg:\n{lines}\nPlease send it to Omar Haddad."
    assert (
        redacted(detector, text) == f"The scan from <PERSON>:\n{lines}\nPlease send it to <PERSON>."
    )
    assert sum(rows_run) < 100


def test_the_words_of_a_long_path_are_no_blob():
    path = "/srv/exports/customers/ingrid-solberg/invoices/archive/january/summary"
    assert without_blobs(path) == path
    assert without_blobs(f"{path}/{'9f86d081' * 8}").rstrip() == f"{path}/"
    assert "/Hannah_Novak/" in without_blobs(f"{'9f86d081' * 8}/Hannah_Novak/{'2c26b46b' * 8}.pdf")


def test_a_value_is_found_after_a_label_that_no_pattern_knows(detector):
    text = "moje hasło to Zielony#4821"
    assert detector.find([text], names=False) == [[]]
    assert redacted(detector, text) == "moje hasło to <SECRET>"


def test_the_base_model_may_be_a_folder(base):
    assert redacted(Detector(f"builtin:{base}"), "Ich bin Lena Vogt") == "Ich bin <PERSON>"


def test_the_default_of_the_first_release_can_be_chosen():
    detector = Detector("dslim/bert-base-NER-uncased")
    text = "ask lena park or Dr. Annelies van der Hoeven in Oslo about Jenkins"
    assert redacted(detector, text) == "ask <PERSON> or Dr. <PERSON> in <LOCATION> about Jenkins"


def test_the_multilingual_embedder_needs_no_second_copy_of_the_weights(base):
    with safe_open(builtin.LAYERS_FILE, "numpy") as file:
        metadata = file.metadata()
    assert shortest_name(f"{metadata['base']}@{metadata['revision']}") == MULTILINGUAL_EMBEDDER
    assert fetch(MULTILINGUAL_EMBEDDER) == base


def test_a_failed_download_is_an_error_each_time(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", refuse)
    detector = Detector()
    for _ in range(2):
        with pytest.raises(Unavailable, match="Could not download"):
            detector.find(["Lena Vogt"])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("tokenizer.json", "is not the tokenizer"), ("model.safetensors", "Cannot build")],
)
def test_a_file_that_was_cut_short_is_an_error(base, tmp_path, name, cause):
    for other in {"tokenizer.json", "model.safetensors"} - {name}:
        (tmp_path / other).symlink_to(base / other)
    with (base / name).open("rb") as file:
        (tmp_path / name).write_bytes(file.read(100_000))
    with pytest.raises(Unavailable, match=cause):
        Detector(f"builtin:{tmp_path}").warm()


def test_the_embeddings_of_another_model_are_an_error(base, tmp_path):
    other = model_folder("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    (tmp_path / "tokenizer.json").symlink_to(base / "tokenizer.json")
    (tmp_path / "model.safetensors").symlink_to(other / "model.safetensors")
    with pytest.raises(Unavailable, match="not those that the layers were trained on"):
        Detector(f"builtin:{tmp_path}").warm()


@pytest.mark.parametrize("ending", [b"", bytes(1000)], ids=["cut short", "overwritten"])
def test_damaged_layers_are_an_error(tmp_path, monkeypatch, ending):
    damaged = tmp_path / "layers.safetensors"
    damaged.write_bytes(builtin.LAYERS_FILE.read_bytes()[:-1000] + ending)
    monkeypatch.setattr(builtin, "LAYERS_FILE", damaged)
    with pytest.raises(Unavailable, match="damaged"):
        Detector().warm()
