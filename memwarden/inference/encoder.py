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

from memwarden import pacing
from memwarden.errors import Unavailable
from memwarden.inference.files import cache_folder, model_folder
from memwarden.model import Json

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from onnxruntime import InferenceSession
    from tokenizers import CompiledTokenizer

Head = Literal["tokens", "sequence", "hidden"]

_DESCRIPTION_FILES = ("config.json", ("tokenizer.json", "vocab.txt"))
_OPTIONAL_FILES = ("tokenizer_config.json", "sentence_bert_config.json", "1_Pooling/config.json")
_INT8_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx")
_FLOAT_GRAPHS = ("onnx/model.onnx", "model.onnx")
_WEIGHTS = "model.safetensors"
_BUILDER = Path(__file__).with_name("graph.py")


class Encoder:
    """A BERT-like model from a folder or Hugging Face. Thread-safe; a run releases the GIL.

    `head` says what `run` returns:
    - "tokens": logits [batch, tokens, labels]
    - "sequence": logits [batch, labels]
    - "hidden": the last hidden states [batch, tokens, width]

    A ready int8 graph is preferred, then one built from the weights, then a ready float graph.
    The tokenizer pads and truncates nothing unless a call asks for it.
    """

    def __init__(self, model: str, head: Head) -> None:
        self.folder = fetch(model)
        self.config = _read_json(self.folder / "config.json")
        sources = _graph_sources(self.config)
        self.tokenizer = _load_tokenizer(self.folder)

        graph = next(self.folder / name for name in sources if (self.folder / name).is_file())
        if graph.name == _WEIGHTS:
            _require_buildable(self.folder, self.config)
            graph = built_graph(self.folder, self.config, head)
        self._session = open_session(graph)
        self._input_names = [entry.name for entry in self._session.get_inputs()]

    def token_ids(self, text: str) -> list[int]:
        """Return the ids of a text alone: no special token is added, and "[SEP]" is plain text."""
        encoding = self.tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True)
        return list(encoding.ids)

    def run(
        self, ids: Sequence[Sequence[int]], type_ids: Sequence[Sequence[int]] | None = None
    ) -> NDArray[np.float32]:
        """Return the output for rows of token ids.

        Shorter rows are padded, and the output at their padding means nothing.
        """
        import numpy as np

        pacing.checkpoint()
        shape = (len(ids), max(map(len, ids)))
        tokens = np.full(shape, self.config.get("pad_token_id") or 0, np.int64)
        mask = np.zeros(shape, np.int64)
        types = np.zeros(shape, np.int64)
        for index, row in enumerate(ids):
            tokens[index, : len(row)] = row
            mask[index, : len(row)] = 1
            if type_ids is not None:
                types[index, : len(row)] = type_ids[index]
        available = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": types}
        inputs = {name: available[name] for name in self._input_names}
        output: NDArray[np.float32] = self._session.run(None, inputs)[0]
        return output


def fetch(model: str, *, download: bool = True) -> Path:
    """Return the folder with all that an `Encoder` needs of a model. Nothing is loaded."""
    # The configuration comes first, because it decides which of the large files to fetch.
    folder = model_folder(model, *_DESCRIPTION_FILES, optional=_OPTIONAL_FILES, download=download)
    sources = _graph_sources(_read_json(folder / "config.json"))
    return model_folder(
        model, *_DESCRIPTION_FILES, sources, optional=_OPTIONAL_FILES, download=download
    )


def open_session(graph: Path) -> InferenceSession:
    """Open a session that runs on the calling thread alone, never spins, and sends no telemetry."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = False  # an arena keeps the memory of the largest batch for ever
    options.enable_mem_pattern = False  # it would keep a plan for every input shape
    options.log_severity_level = 3  # errors only
    try:
        return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise Unavailable(
            f"ONNX Runtime cannot open {graph}. Delete its folder to have it made again."
        ) from error


def _read_json(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise Unavailable(
            f"{path} is not a readable JSON object. Fetch the model again."
        ) from error


def _load_tokenizer(folder: Path) -> CompiledTokenizer:
    import tokenizers

    tokenizers.set_max_threads(1)
    try:
        description = _tokenizer_description(folder)
        description["padding"] = None
        description["truncation"] = None
        return tokenizers.Tokenizer.from_str(json.dumps(description)).compile()
    except (OSError, ValueError, KeyError) as error:
        raise Unavailable(
            f"The tokenizer in {folder} cannot be read. Fetch the model again."
        ) from error


def _tokenizer_description(folder: Path) -> Json:
    """Return tokenizer.json, or its equivalent for an older model that has only vocab.txt."""
    if (folder / "tokenizer.json").is_file():
        return _read_json(folder / "tokenizer.json")

    words = (folder / "vocab.txt").read_text(encoding="utf-8").removesuffix("\n").split("\n")
    vocabulary = {word: index for index, word in enumerate(words)}
    settings: dict[str, Any] = {}
    if (folder / "tokenizer_config.json").is_file():
        settings = _read_json(folder / "tokenizer_config.json")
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


def _graph_sources(config: Json) -> tuple[str, ...]:
    """Return the files that a graph can come from, best first."""
    if _can_build(config):
        return (*_INT8_GRAPHS, _WEIGHTS, *_FLOAT_GRAPHS)
    return (*_INT8_GRAPHS, *_FLOAT_GRAPHS, _WEIGHTS)


def _can_build(config: Json) -> bool:
    is_bert = config.get("model_type") in ("bert", "distilbert")
    return is_bert and config.get("hidden_act", "gelu") == "gelu"


def _require_buildable(folder: Path, config: Json) -> None:
    if not _can_build(config):
        raise Unavailable(
            f"The model in {folder} is not BERT or DistilBERT. "
            "Export it to model.onnx in that folder."
        )


def built_graph(folder: Path, config: Json, head: Head, layers: Path | None = None) -> Path:
    """Return the cached graph for these weights. One process builds it while the others wait.

    With a file of trained `layers`, `config` must tell them from any others.
    """
    from filelock import FileLock

    target = cache_folder() / _cache_name(folder, config, head)
    if not target.is_dir():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_suffix(".lock")):
                if not target.is_dir():
                    _build(folder, head, target, layers)
        except OSError as error:
            raise Unavailable(
                f"Cannot write to {target.parent}. Set MEMWARDEN_CACHE to a writable folder."
            ) from error
    return target / "model.onnx"


def _cache_name(folder: Path, config: Json, head: Head) -> str:
    """Return a name that changes with the weights, the configuration, the head and the builder."""
    weights = (folder / _WEIGHTS).resolve()
    status = weights.stat()
    modified = int(status.st_mtime)  # whole seconds: an image layer keeps no more
    identity = repr((str(weights), status.st_size, modified, config, head))
    digest = hashlib.sha256(identity.encode() + _BUILDER.read_bytes()).hexdigest()
    return f"{head}-{digest[:24]}"


def _build(folder: Path, head: Head, target: Path, layers: Path | None) -> None:
    """Run the builder in a draft folder and then rename it, so that `target` appears whole."""
    print("Preparing a model for this machine. This happens once.", file=sys.stderr)
    draft = target.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    command = [sys.executable, "-P", str(_BUILDER), str(folder), head, str(draft / "model.onnx")]
    if layers is not None:
        command.append(str(layers))
    result = subprocess.run(  # noqa: S603
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if result.returncode:
        shutil.rmtree(draft)
        last_line = result.stderr.strip().rpartition("\n")[2]
        cause = last_line or f"exit status {result.returncode}"
        raise Unavailable(
            f"Cannot build a {head!r} graph from {folder} ({cause}). "
            "Check that the model is whole and suits the job, or delete it to fetch it again."
        )
    for path in draft.iterdir():
        path.chmod(0o644)  # an image may be built by one user and run by another
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    draft.rename(target)
