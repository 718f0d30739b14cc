"""Small transformer models on ONNX Runtime: fetched and quantised once, then run offline.

Importing this package is cheap. The libraries load when an `Encoder` is built.
"""

from memwarden.inference.encoder import Encoder, Head, fetch
from memwarden.inference.files import is_pinned, model_folder, shortest_name

__all__ = ["Encoder", "Head", "fetch", "is_pinned", "model_folder", "shortest_name"]
