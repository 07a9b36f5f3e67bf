"""Running a full-integer TFLite graph."""

import numpy as np

from edge.window import FloatArray


class Graph:
    """One int8 vector in and one out, taken and given as floats."""

    def __init__(self, content: bytes) -> None:
        # Imported here, as a baseline alone does not need it.
        from ai_edge_litert import interpreter as runtime

        self.content = content
        # The built-in kernels are quick enough, and round alike on every runtime and processor.
        self._interpreter = runtime.Interpreter(
            model_content=content,
            num_threads=1,
            experimental_op_resolver_type=runtime.OpResolverType.BUILTIN_REF,
        )
        self._interpreter.allocate_tensors()
        (self._input,) = self._interpreter.get_input_details()
        (self._output,) = self._interpreter.get_output_details()

    def __call__(self, values: FloatArray) -> FloatArray:
        scale, zero = self._input["quantization"]
        codes = np.rint(values / scale + zero).clip(-128, 127).astype(np.int8)
        self._interpreter.set_tensor(self._input["index"], codes[None])
        self._interpreter.invoke()
        scale, zero = self._output["quantization"]
        result = self._interpreter.get_tensor(self._output["index"])[0]
        return np.asarray((result.astype(np.float64) - zero) * scale)
