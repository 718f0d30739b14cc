"""A model that is ready to run: its tokenizer, and its graph in an ONNX Runtime session."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from memwarden.errors import Unavailable
from memwarden.inference.files import cache_folder, model_folder
from memwarden.model import Json

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from onnxruntime import InferenceSession
    from tokenizers import CompiledTokenizer

Head = Literal["tokens", "sequence", "hidden"]

_INT8 = ("onnx/model_quantized.onnx", "model_quantized.onnx")
_FLOAT = ("onnx/model.onnx", "model.onnx")
_WEIGHTS = "model.safetensors"
_BUILDER = Path(__file__).with_name("graph.py")


class Encoder:
    """A BERT-like model from a folder or Hugging Face. Thread-safe; a run releases the GIL.

    `head` is what `run` returns: "tokens" gives logits [batch, tokens, labels], "sequence" logits [batch, labels],
    and "hidden" the last hidden states [batch, tokens, width]. A ready int8 graph is preferred, then one built from
    the weights, then a ready float graph.
    """

    def __init__(self, model: str, head: Head) -> None:
        optional = "tokenizer_config.json", "sentence_bert_config.json", "1_Pooling/config.json"
        described = model_folder(model, "config.json", ("tokenizer.json", "vocab.txt"), optional=optional)
        self.config = _read_json(described / "config.json")
        graphs = (*_INT8, _WEIGHTS, *_FLOAT) if _can_build(self.config) else (*_INT8, *_FLOAT, _WEIGHTS)
        self.folder = model_folder(model, "config.json", ("tokenizer.json", "vocab.txt"), graphs, optional=optional)
        self.tokenizer = _tokenizer(self.folder)  # pads and truncates nothing unless a call asks for it
        best = next(self.folder / name for name in graphs if (self.folder / name).is_file())
        self._session = open_session(_built_graph(self.folder, self.config, head) if best.name == _WEIGHTS else best)
        self._inputs = [entry.name for entry in self._session.get_inputs()]

    def run(self, ids: Sequence[Sequence[int]], type_ids: Sequence[Sequence[int]] | None = None) -> NDArray[np.float32]:
        """The output for rows of token ids. Shorter rows are padded, and the output at their padding means nothing."""
        import numpy as np

        tokens, mask, types = np.zeros((3, len(ids), max(map(len, ids))), np.int64)
        tokens += self.config.get("pad_token_id") or 0
        for index, row in enumerate(ids):
            tokens[index, : len(row)] = row
            mask[index, : len(row)] = 1
            if type_ids is not None:
                types[index, : len(row)] = type_ids[index]
        feed = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": types}
        output: NDArray[np.float32] = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        return output


def open_session(graph: Path) -> InferenceSession:
    """A session that computes on the calling thread alone, never spins, and sends no telemetry."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = False  # an arena keeps the memory of the largest batch for ever
    options.enable_mem_pattern = False  # it would keep a plan for every input shape
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise Unavailable(f"ONNX Runtime cannot open {graph}. Delete its folder to have it made again.") from error


def _read_json(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise Unavailable(f"{path} is not a readable JSON object. Fetch the model again.") from error


def _tokenizer(folder: Path) -> CompiledTokenizer:
    import tokenizers

    tokenizers.set_max_threads(1)
    ready = folder / "tokenizer.json"
    try:
        description = _read_json(ready) if ready.is_file() else _word_pieces(folder)
        return tokenizers.Tokenizer.from_str(json.dumps({**description, "padding": None, "truncation": None})).compile()
    except (OSError, ValueError, KeyError) as error:
        raise Unavailable(f"The tokenizer in {folder} cannot be read. Fetch the model again.") from error


def _word_pieces(folder: Path) -> Json:
    """What tokenizer.json would say, for an older model that has only vocab.txt."""
    words = (folder / "vocab.txt").read_text(encoding="utf-8").removesuffix("\n").split("\n")
    vocabulary = {word: index for index, word in enumerate(words)}
    settings: dict[str, Any] = _read_json(path) if (path := folder / "tokenizer_config.json").is_file() else {}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": settings.get("strip_accents"),
            "lowercase": settings.get("do_lower_case", True),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "BertProcessing",
            "cls": ["[CLS]", vocabulary["[CLS]"]],
            "sep": ["[SEP]", vocabulary["[SEP]"]],
        },
        "decoder": None,
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    }


def _can_build(config: Json) -> bool:
    return config.get("model_type") in ("bert", "distilbert") and config.get("hidden_act", "gelu") == "gelu"


def _built_graph(folder: Path, config: Json, head: Head) -> Path:
    """The cached graph for these weights. One process builds it while the others wait, and it appears whole."""
    from filelock import FileLock

    if not _can_build(config):
        raise Unavailable(f"The model in {folder} is not BERT or DistilBERT. Export it to model.onnx in that folder.")
    weights = (folder / _WEIGHTS).resolve()
    changed = int(weights.stat().st_mtime)  # whole seconds: an image layer keeps no more
    identity = repr((str(weights), weights.stat().st_size, changed, config, head))
    digest = hashlib.sha256(identity.encode() + _BUILDER.read_bytes()).hexdigest()[:24]
    target = cache_folder() / f"{head}-{digest}"
    if not target.is_dir():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_suffix(".lock")):
                if not target.is_dir():
                    _build(folder, head, target)
        except OSError as error:
            raise Unavailable(f"Cannot write to {target.parent}. Set MEMWARDEN_CACHE to a writable folder.") from error
    return target / "model.onnx"


def _build(folder: Path, head: Head, target: Path) -> None:
    print("Preparing a model for this machine. This happens once.", file=sys.stderr)
    draft = target.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    command = [sys.executable, "-P", str(_BUILDER), str(folder), head, str(draft / "model.onnx")]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)  # noqa: S603
    if done.returncode:
        shutil.rmtree(draft)
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise Unavailable(f"Cannot build a {head!r} graph from {folder} ({cause}). Check that the model suits the job.")
    for path in draft.iterdir():
        path.chmod(0o644)  # an image may be built by one user and run by another
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    draft.rename(target)
