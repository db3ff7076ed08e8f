"""An exported graph for one size."""

import numpy as np
import onnx

from .graph import OUTPUT_NAME
from .onnx_runtime import open_session


def fixed_shape(model: bytes, shape: tuple[int, int]) -> bytes:
    """The model for one (height, width), with its shape arithmetic done: TensorRT needs pads and axes as constants.

    One run gives every value that depends on sizes alone. ONNX Runtime's own folding would not do, because
    on a CPU it casts each float16 layer back to float32.
    """
    proto = onnx.load_from_string(model)
    graph, sides = proto.graph, dict(zip(("height", "width"), shape, strict=True))
    for side in (side for x in graph.input for side in x.type.tensor_type.shape.dim):
        if side.HasField("dim_param"):
            side.dim_value = sides[side.dim_param]
    weights = {tensor.name: tensor for tensor in graph.initializer}
    known, varying = {"", *weights}, []
    for node in graph.node:
        if node.op_type == "Shape" or known.issuperset(node.input):
            known.update(node.output)
        else:
            varying.append(node)
    used = {name for node in varying for name in node.input if name and name in known}
    wanted = sorted(used - weights.keys())
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted)
    feed = {x.name: np.ones([side.dim_value for side in x.type.tensor_type.shape.dim], np.float32) for x in graph.input}
    maps, *values = open_session(proto.SerializeToString(), shape).run([OUTPUT_NAME, *wanted], feed)
    output = onnx.helper.make_tensor_value_info(OUTPUT_NAME, onnx.TensorProto.FLOAT, maps.shape)
    constants = [*map(onnx.numpy_helper.from_array, values, wanted), *(x for x in weights.values() if x.name in used)]
    graph.CopyFrom(onnx.helper.make_graph(varying, graph.name, graph.input, [output], constants))
    return proto.SerializeToString()
