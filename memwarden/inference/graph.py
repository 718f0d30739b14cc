"""Builds a fused int8 ONNX graph from the safetensors weights of a BERT or DistilBERT model.

Run as a script (`graph.py MODEL_FOLDER HEAD OUTPUT_FILE`), so that the memory which the build needs goes back to the
system. Each token is quantised on its own scale, so a text's result does not depend on the rest of its batch.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

FUSED = "com.microsoft"
WEIGHT_RANGE = 64  # processors without VNNI add two products in 16 bits, which larger weights would overflow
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


class Builder:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self.weights: dict[str, NDArray[np.float32]] = {}
        for name, array in load_file(folder / "model.safetensors").items():
            name = name.removeprefix("bert.").removeprefix("distilbert.")
            for other, ours in BERT_NAMES.items():
                name = name.replace(other, ours)
            self.weights[name] = array.astype(np.float32, copy=False)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.epsilon = float(self.config.get("layer_norm_eps", 1e-12))

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype, order="C"), name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def pair(self, layer: str) -> list[str]:
        return [self.constant(self.weights[f"{layer}.{part}"]) for part in ("weight", "bias")]

    def bias(self, *layers: str) -> str:
        return self.constant(np.concatenate([self.weights[f"{layer}.bias"] for layer in layers]))

    def quantised(self, x: str, *layers: str) -> str:
        """x times the layers' weights, side by side, in integers. The bias is left to the next operator."""
        weight = np.concatenate([self.weights[f"{layer}.weight"] for layer in layers])
        steps = np.maximum(np.abs(weight).max(axis=1), 1e-12) / WEIGHT_RANGE
        integers = self.constant(np.rint(weight / steps[:, None]).T, np.int8)
        peak = self.node("ReduceMax", self.node("Abs", x), axes=[-1])
        step, zero = self.constant(1 / 127), self.constant(128, np.uint8)
        x = self.node("QuantizeLinear", self.node("Div", x, peak), step, zero)
        product = self.node("MatMulIntegerToFloat", x, integers, step, self.constant(steps), zero, domain=FUSED)
        return self.node("Mul", product, peak)

    def exact(self, x: str, layer: str) -> str:
        product = self.node("MatMul", x, self.constant(self.weights[f"{layer}.weight"].T))
        return self.node("Add", product, self.bias(layer))

    def embeddings(self) -> str:
        words = self.constant(self.weights["embeddings.word_embeddings.weight"], np.float16)
        x = self.node("Cast", self.node("Gather", words, "input_ids"), to=TensorProto.FLOAT)
        positions = self.constant(self.weights["embeddings.position_embeddings.weight"])
        length = self.node("Shape", "input_ids", start=1)
        x = self.node("Add", x, self.node("Slice", positions, self.constant([0], np.int64), length))
        if (types := self.weights.get("embeddings.token_type_embeddings.weight")) is not None:
            x = self.node("Add", x, self.node("Gather", self.constant(types), "token_type_ids"))
        return self.node("LayerNormalization", x, *self.pair("embeddings.LayerNorm"), epsilon=self.epsilon)

    def residual(self, x: str, skip: str, block: str) -> str:
        inputs = self.quantised(x, f"{block}.dense"), skip, *self.pair(f"{block}.LayerNorm")
        bias = self.bias(f"{block}.dense")
        return self.node("SkipLayerNormalization", *inputs, bias, epsilon=self.epsilon, domain=FUSED)

    def layer(self, x: str, mask: str, name: str) -> str:
        projections = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
        parts = [f"{projection}.out" for projection in projections]
        self.nodes.append(helper.make_node("Split", [self.quantised(x, *projections)], parts, axis=-1))
        heads = self.config.get("num_attention_heads") or self.config["n_heads"]
        attended = self.node("MultiHeadAttention", *parts, self.bias(*projections), mask, num_heads=heads, domain=FUSED)
        x = self.residual(attended, x, f"{name}.attention.output")
        wide = f"{name}.intermediate.dense"
        activated = self.node("BiasGelu", self.quantised(x, wide), self.bias(wide), domain=FUSED)
        return self.residual(activated, x, f"{name}.output")

    def build(self, head: str) -> onnx.ModelProto:
        x = self.embeddings()
        mask = self.node("Cast", "attention_mask", to=TensorProto.INT32)
        for index in range(self.config.get("num_hidden_layers") or self.config["n_layers"]):
            x = self.layer(x, mask, f"encoder.layer.{index}")
        if head == "sequence":
            first = self.node("Gather", x, self.constant(0, np.int64), axis=1)
            x = self.node("Tanh" if self.config["model_type"] == "bert" else "Relu", self.exact(first, "pooler.dense"))
        if head != "hidden":
            x = self.exact(x, "classifier")
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"])
            for name in ("input_ids", "attention_mask", "token_type_ids")
        ]
        output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, head, inputs, [output], self.constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8)


if __name__ == "__main__":
    source, wanted_head, target = sys.argv[1:]
    # Weights in a file of their own are mapped, not copied, when the graph is opened.
    onnx.save(Builder(Path(source)).build(wanted_head), target, save_as_external_data=True, location="weights.bin")
