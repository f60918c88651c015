"""An int8 copy of a model, for CPUs. One that strays from the float model is never written."""

from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.shape_inference import quant_pre_process

from segmentation.datasets.crops import Crops
from segmentation.datasets.formats import read_dataset
from segmentation.datasets.materials import Materials
from segmentation.errors import ModelError
from segmentation.files import replacing
from segmentation.inference.network import Network
from segmentation.patches import Array
from segmentation.training.export import save_model

AGREEMENT = 0.995
CROPS, SIDE = 128, 192


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, images: Array) -> None:
        self._feeds = ({"image": image[None].astype(np.float32)} for image in images)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def _widen_first_convolution(path: Path) -> None:
    """Add an empty fourth colour: onnxruntime's fast int8 kernels need channels in fours."""
    model = onnx.load(path)
    first = next(node for node in model.graph.node if node.op_type == "Conv")
    kernel = next(tensor for tensor in model.graph.initializer if tensor.name == first.input[1])
    wide = np.pad(numpy_helper.to_array(kernel), [(0, 0), (0, 1), (0, 0), (0, 0)])
    kernel.CopyFrom(numpy_helper.from_array(wide, kernel.name))
    # A product while the channels still come last is far quicker than onnxruntime's Pad.
    at, turn = next((i, n) for i, n in enumerate(model.graph.node) if first.input[0] in n.output)
    widener = numpy_helper.from_array(np.eye(3, 4, dtype=np.float32), "three_to_four")
    model.graph.initializer.append(widener)
    product = onnx.helper.make_node(
        "MatMul", [turn.input[0], widener.name], ["four_colours"], "widen"
    )
    turn.input[0] = product.output[0]
    model.graph.node.insert(at, product)
    del model.graph.value_info[:]
    onnx.save(onnx.shape_inference.infer_shapes(model), path)


def quantise(source: Path, path: Path, data: Path) -> float:
    """Calibrate on crops of `data`, and return the share of other crops' pixels that agree."""
    rng = np.random.default_rng(0)
    photos = read_dataset(data, ["all"])
    chosen = [photos[index] for index in rng.permutation(len(photos))[:CROPS]]
    with closing(Crops(chosen, Materials(rng, drawn=50), SIDE, 0.6)) as crops:
        calibration, check = next(crops.batches(rng, CROPS, 1))[0], crops.validation(rng, CROPS)[0]
    exact = Network(source, "cpu", 1)
    with replacing(path) as scratch:
        quant_pre_process(source, scratch, skip_symbolic_shape=True)
        _widen_first_convolution(scratch)
        rescaling = [n.name for n in onnx.load(scratch).graph.node if "rescaling" in n.name]
        quantization.quantize_static(
            scratch,
            scratch,
            _Reader(calibration),
            op_types_to_quantize=["Conv", "Add", "Relu", "Resize"],
            nodes_to_exclude=rescaling,  # or the image would be rounded twice
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            reduce_range=True,  # 7-bit weights cannot saturate on processors without VNNI
        )
        save_model(onnx.load(scratch), exact.info.model_copy(update={"precision": "int8"}), scratch)
        small = Network(scratch, "cpu", 1)
        agreement = float(
            np.mean([exact.classes(image) == small.classes(image) for image in check])
        )
        if agreement < AGREEMENT:
            raise ModelError(
                f"The int8 model agrees on {agreement:.2%} of pixels, under the {AGREEMENT:.1%} "
                "needed. Keep to the float model."
            )
    return agreement
