"""Builds a fused int8 ONNX graph from the safetensors weights of a BERT or DistilBERT model.

It runs as a script (`graph.py MODEL_FOLDER HEAD OUTPUT_FILE [LAYERS_FILE]`), so that the memory
which the build needs goes back to the system. With a file of trained layers, the model gives only
its word embeddings. Each token is quantised on its own scale, so a text's result does not depend
on the rest of its batch.
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open
from safetensors.numpy import load_file

FUSED = "com.microsoft"  # the domain of ONNX Runtime's fused operators
# Processors without VNNI add two products in 16 bits, which larger weights would overflow.
WEIGHT_RANGE = 64
WORDS = "embeddings.word_embeddings.weight"
ROWS_AT_ONCE = 8192
# DistilBERT's and older names of weights, and BERT's names for them.
BERT_NAMES = {
    "transformer.layer": "encoder.layer",
    "attention.q_lin": "attention.self.query",
    "attention.k_lin": "attention.self.key",
    "attention.v_lin": "attention.self.value",
    "attention.out_lin": "attention.output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "pre_classifier": "pooler.dense",
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
}


def load_weights(folder: Path) -> dict[str, NDArray[np.float32]]:
    """Return the model's weights under BERT's names."""
    weights = {}
    for name, array in load_file(folder / "model.safetensors").items():
        name = name.removeprefix("bert.").removeprefix("distilbert.")
        for other_name, bert_name in BERT_NAMES.items():
            name = name.replace(other_name, bert_name)
        weights[name] = array.astype(np.float32, copy=False)
    return weights


class Builder:
    """Collects a graph's nodes and constants. Methods take and return the names of its values."""

    def __init__(self, config: dict[str, Any], weights: dict[str, NDArray[np.float32]]) -> None:
        self.config = config
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.epsilon = float(self.config.get("layer_norm_eps", 1e-12))

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        """Add a constant."""
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype, order="C"), name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add an operator that has one output."""
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def weight_and_bias(self, layer: str) -> list[str]:
        """Add a layer's weight and bias as constants."""
        return [self.constant(self.weights[f"{layer}.weight"]), self.bias(layer)]

    def bias(self, *layers: str) -> str:
        """Add the layers' biases, side by side, as one constant."""
        biases = [self.weights[f"{layer}.bias"] for layer in layers]
        return self.constant(np.concatenate(biases))

    def int8_product(self, x: str, *layers: str) -> str:
        """Multiply x by the layers' weights, side by side. The next operator must add the bias."""
        weight = np.concatenate([self.weights[f"{layer}.weight"] for layer in layers])
        weight_scales = np.maximum(np.abs(weight).max(axis=1), 1e-12) / WEIGHT_RANGE
        int8_weight = self.constant(np.rint(weight / weight_scales[:, None]).T, np.int8)

        peak = self.node("ReduceMax", self.node("Abs", x), axes=[-1])  # of each token
        scale = self.constant(1 / 127)
        zero_point = self.constant(128, np.uint8)
        normalised = self.node("Div", x, peak)
        quantised = self.node("QuantizeLinear", normalised, scale, zero_point)

        inputs = [quantised, int8_weight, scale, self.constant(weight_scales), zero_point]
        product = self.node("MatMulIntegerToFloat", *inputs, domain=FUSED)
        return self.node("Mul", product, peak)

    def float_dense(self, x: str, layer: str) -> str:
        """Apply a dense layer in full precision."""
        weight = self.constant(self.weights[f"{layer}.weight"].T)
        product = self.node("MatMul", x, weight)
        return self.node("Add", product, self.bias(layer))

    def looked_up(self, table: NDArray[Any], dtype: Any) -> str:
        """Return each token's row of a table that is stored as `dtype`."""
        rows = self.node("Gather", self.constant(table, dtype), "input_ids")
        return self.node("Cast", rows, to=TensorProto.FLOAT)

    def words(self) -> str:
        """Look up the embedding of each token."""
        return self.looked_up(self.weights[WORDS], np.float16)

    def embeddings(self) -> str:
        """Add up the embeddings of words, positions and token types, and normalise them."""
        x = self.words()

        all_positions = self.constant(self.weights["embeddings.position_embeddings.weight"])
        length = self.node("Shape", "input_ids", start=1)
        positions = self.node("Slice", all_positions, self.constant([0], np.int64), length)
        x = self.node("Add", x, positions)

        all_types = self.weights.get("embeddings.token_type_embeddings.weight")
        if all_types is not None:  # DistilBERT has none
            types = self.node("Gather", self.constant(all_types), "token_type_ids")
            x = self.node("Add", x, types)

        norm = self.weight_and_bias("embeddings.LayerNorm")
        return self.node("LayerNormalization", x, *norm, epsilon=self.epsilon)

    def residual(self, x: str, skip: str, block: str) -> str:
        """Apply a block's dense layer to x, add `skip`, and normalise."""
        product = self.int8_product(x, f"{block}.dense")
        norm = self.weight_and_bias(f"{block}.LayerNorm")
        inputs = [product, skip, *norm, self.bias(f"{block}.dense")]
        return self.node("SkipLayerNormalization", *inputs, epsilon=self.epsilon, domain=FUSED)

    def attention(self, x: str, mask: str, name: str) -> str:
        """Apply self-attention. One product gives the queries, keys and values."""
        projections = [f"{name}.query", f"{name}.key", f"{name}.value"]
        product = self.int8_product(x, *projections)
        parts = [f"{projection}.out" for projection in projections]
        self.nodes.append(helper.make_node("Split", [product], parts, axis=-1))
        heads = self.config.get("num_attention_heads") or self.config["n_heads"]
        bias = self.bias(*projections)
        return self.node("MultiHeadAttention", *parts, bias, mask, num_heads=heads, domain=FUSED)

    def layer(self, x: str, mask: str, name: str) -> str:
        """Apply one transformer layer."""
        attended = self.attention(x, mask, f"{name}.attention.self")
        x = self.residual(attended, x, f"{name}.attention.output")
        intermediate = f"{name}.intermediate.dense"
        product = self.int8_product(x, intermediate)
        activated = self.node("BiasGelu", product, self.bias(intermediate), domain=FUSED)
        return self.residual(activated, x, f"{name}.output")

    def pooled(self, x: str) -> str:
        """Reduce a sequence to one vector, through its first token."""
        first_token = self.node("Gather", x, self.constant(0, np.int64), axis=1)
        dense = self.float_dense(first_token, "pooler.dense")
        if self.config["model_type"] == "bert":
            return self.node("Tanh", dense)
        return self.node("Relu", dense)

    def build(self, head: str) -> onnx.ModelProto:
        """Return the whole model, with the head "tokens", "sequence" or "hidden"."""
        x = self.embeddings()
        mask = self.node("Cast", "attention_mask", to=TensorProto.INT32)
        layer_count = self.config.get("num_hidden_layers") or self.config["n_layers"]
        for index in range(layer_count):
            x = self.layer(x, mask, f"encoder.layer.{index}")
        if head == "sequence":
            x = self.pooled(x)
        if head != "hidden":
            x = self.float_dense(x, "classifier")

        shape = ["batch", "tokens"]
        inputs = []
        for name in ("input_ids", "attention_mask", "token_type_ids"):
            inputs.append(helper.make_tensor_value_info(name, TensorProto.INT64, shape))
        output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, head, inputs, [output], self.constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8)


class LayersBuilder(Builder):
    """Puts trained layers on the word embeddings of the model that they were trained on."""

    def __init__(self, folder: Path, layers: Path) -> None:
        with safe_open(layers, "numpy") as file:
            self.metadata = file.metadata()
        digest = hashlib.sha256()
        weights = {}
        for name, array in sorted(load_file(layers).items()):
            digest.update(array.tobytes())
            weights[name] = array.astype(np.float32)
        if digest.hexdigest() != self.metadata["layers_sha256"]:
            sys.exit("the trained layers are damaged")
        super().__init__(json.loads(self.metadata["config"]), weights)
        self.base = folder / "model.safetensors"

    def words(self) -> str:
        """Look up the embedding of each token in int8, since the vocabulary is large."""
        digest = hashlib.sha256()
        with safe_open(self.base, "numpy") as file:
            count, width = file.get_slice(WORDS).get_shape()
        table = np.empty((count, width), np.int8)
        scales = np.empty((count, 1), np.float32)
        for start in range(0, count, ROWS_AT_ONCE):
            part = slice(start, min(start + ROWS_AT_ONCE, count))
            with safe_open(self.base, "numpy") as file:  # closing it frees the pages read
                rows = file.get_slice(WORDS)[part]
            digest.update(rows.tobytes())
            scales[part] = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / 127
            table[part] = np.rint(rows / scales[part])
        if digest.hexdigest() != self.metadata["embeddings_sha256"]:
            sys.exit("its word embeddings are not those that the layers were trained on")
        return self.node("Mul", self.looked_up(table, np.int8), self.looked_up(scales, np.float32))


def builder_for(folder: Path, layers: list[str]) -> Builder:
    """Return the builder for a model, or for the one file of `layers` on top of it."""
    if layers:
        return LayersBuilder(folder, Path(layers[0]))
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    return Builder(config, load_weights(folder))


if __name__ == "__main__":
    source, wanted_head, target, *trained_layers = sys.argv[1:]
    model = builder_for(Path(source), trained_layers).build(wanted_head)
    # Weights in a file of their own are mapped, not copied, when the graph is opened.
    onnx.save(model, target, save_as_external_data=True, location="weights.bin")
