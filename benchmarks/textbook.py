"""The textbook U-Net (64 to 1,024 channels, 512 px) in onnxruntime; speed needs no training."""

import time

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def seconds_a_photo(threads):
    nodes, weights, rng = [], [], np.random.default_rng(0)

    def node(kind, *inputs, kernel=None, **attributes):
        name = f"t{len(nodes)}"
        if kernel:
            values = rng.standard_normal(kernel, np.float32) / np.float32(
                np.prod(kernel[1:]) ** 0.5
            )
            weights.append(numpy_helper.from_array(values, f"{name}w"))
        nodes.append(
            helper.make_node(kind, [*inputs, *[f"{name}w"] * bool(kernel)], [name], **attributes)
        )
        return name

    def twice(x, before, after):
        for channels in (before, after):
            x = node("Relu", node("Conv", x, kernel=(after, channels, 3, 3), pads=[1] * 4))
        return x

    x, skips = twice("image", 3, 64), []
    for width in (64, 128, 256, 512):
        skips.append(x)
        x = twice(node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), width, 2 * width)
    for width in (512, 256, 128, 64):
        up = node("ConvTranspose", x, kernel=(2 * width, width, 2, 2), strides=[2, 2])
        x = twice(node("Concat", up, skips.pop(), axis=1), 2 * width, width)
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, 512, 512])]
        for name in ("image", node("Conv", x, kernel=(3, 64, 1, 1)))
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "unet", *ends, weights),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=9,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    times = []
    for _ in range(3):
        began = time.perf_counter()
        session.run(None, {"image": np.ones((1, 3, 512, 512), np.float32)})
        times.append(time.perf_counter() - began)
    return min(times)
