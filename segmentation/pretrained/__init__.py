"""The shipped model; MODEL_CARD.md says how it was made."""

from pathlib import Path

FLOAT_MODEL = Path(__file__).with_name("model.onnx")
INT8_MODEL = Path(__file__).with_name("model.int8.onnx")
WEIGHTS = Path(__file__).with_name("weights.keras")
EDGE_MODEL = Path(__file__).with_name("edges.onnx")
NAMES_MODEL = Path(__file__).with_name("names.onnx")
CHECK_MODEL = Path(__file__).with_name("checks.onnx")
