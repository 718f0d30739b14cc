"""Small transformer models on ONNX Runtime: fetched and quantised once, then run offline.

Importing this package is cheap. The libraries load when an `Encoder` is built.
"""

from memwarden.inference.encoder import Encoder, Head
from memwarden.inference.files import model_folder

__all__ = ["Encoder", "Head", "model_folder"]
