"""A stage's model, loaded with one set of weights."""

import ctypes
import functools
from collections.abc import Mapping, Sequence

import torch

from graft._abi import DTYPES, MAX_RANK, Desc, ExternalData, LoadOptions, ThreadPool, library
from graft._arrays import bytes_at
from graft._contexts import Contexts
from graft._handles import Handle, check
from graft._interrupt import run_context
from graft._program import is_host, open_engine, open_program
from graft.torch._onnx import ELEMENTS

_TYPES = {each: DTYPES[str(each).removeprefix("torch.")] for each in ELEMENTS}
_TORCH_TYPES = {number: dtype for dtype, number in _TYPES.items()}
_Dims = ctypes.c_int64 * MAX_RANK


@functools.cache
def shared_engine(name: str, threads: int) -> Handle:
    """On the CPU, it borrows PyTorch's threads."""
    engine = open_engine(name)
    if not is_host(engine):
        return engine
    if not torch.backends.openmp.is_available():
        return open_engine(name, threads)
    pool = ThreadPool(ctypes.sizeof(ThreadPool))
    check(
        library().graft_thread_pool_of_openmp(ctypes.CDLL(torch._C.__file__).GOMP_parallel, threads, ctypes.byref(pool))
    )
    return open_engine(name, pool=pool)


class _Context:
    def __init__(self, program: Handle) -> None:
        self.handle = Handle(library().graft_context_destroy, library().graft_context_create, program.pointer)

    def bind(self, name: bytes, given: torch.Tensor) -> None:
        desc = library().graft_desc_dense(0, _TYPES[given.dtype], given.ndim, _Dims(*given.shape))
        if not given.is_contiguous():
            desc.strides[: given.ndim] = given.stride()
        check(library().graft_context_bind(self.handle.pointer, name, desc, given.data_ptr()))

    def output(self, name: bytes, order: Sequence[int]) -> torch.Tensor:
        """In graft's memory, which is the tensor's for as long as that lives. Its axis i is the output's order[i]."""
        api, desc, address = library(), Desc(), ctypes.c_void_p()
        check(api.graft_context_output(self.handle.pointer, name, ctypes.byref(desc), ctypes.byref(address)))
        dtype, shape, strides = (
            _TORCH_TYPES[desc.dtype],
            [desc.dims[i] for i in order],
            [desc.strides[i] for i in order],
        )
        count = torch.Size(shape).numel()
        if not count:
            return torch.empty(shape, dtype=dtype, device="cpu")
        owner = Handle(api.graft_result_destroy, api.graft_context_keep_output, self.handle.pointer, name)
        flat = torch.frombuffer(bytes_at(address.value or 0, count * dtype.itemsize, owner), dtype=dtype)
        return flat.set_(flat.untyped_storage(), 0, shape, strides)


class Program:
    def __init__(
        self, content: bytes, weights: Mapping[str, torch.Tensor], engine: Handle, shapes: str, math: str | None
    ) -> None:
        """It reads the weights in place."""
        lent = (ExternalData * len(weights))(
            *(ExternalData(name.encode(), each.data_ptr(), each.nbytes) for name, each in weights.items())
        )
        options = LoadOptions(
            content=content, content_bytes=len(content), external=lent, external_count=len(lent), borrows_external=True
        )
        self._contexts = Contexts(
            functools.partial(_Context, open_program(b"torch.compile", engine, options, shapes, math))
        )

    def run(self, inputs: Mapping[bytes, torch.Tensor], outputs: Mapping[bytes, Sequence[int]]) -> list[torch.Tensor]:
        with self._contexts.lend() as context:
            for name, given in inputs.items():
                context.bind(name, given)
            run_context(context.handle)
            return [context.output(name, order) for name, order in outputs.items()]
