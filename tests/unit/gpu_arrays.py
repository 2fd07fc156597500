"""Arrays on a CUDA GPU, without a library."""

import numpy as np

from xgpu.runtime import driver


class OnGpu:
    """A copy of a NumPy array, with its strides."""

    def __init__(self, array, stream=1):
        whole = array if array.base is None else array.base
        with driver.context():
            self.memory = driver.Memory(whole.nbytes)
            driver.call("cuMemcpyHtoD", self.memory.address, whole.ctypes.data, whole.nbytes)
        self.address = self.memory.address + array.ctypes.data - whole.ctypes.data
        fields = {"data": (self.address, False), "stream": stream}
        self.__cuda_array_interface__ = array.__array_interface__ | fields


def downloaded(array):
    if (interface := getattr(array, "__cuda_array_interface__", None)) is None:
        return array
    shape, strides = interface["shape"], interface["strides"]
    size = np.dtype(interface["typestr"]).itemsize
    steps = np.empty(shape, interface["typestr"]).strides if strides is None else strides
    memory = np.empty(0 if 0 in shape else size + int(np.dot(np.subtract(shape, 1), steps)), "u1")
    with driver.context():
        driver.call("cuStreamSynchronize", interface["stream"])
        if memory.size:
            driver.call("cuMemcpyDtoH", memory.ctypes.data, interface["data"][0], memory.size)
    return np.ndarray(shape, interface["typestr"], memory, 0, steps)
