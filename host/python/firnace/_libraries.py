"""The array libraries: what the array API standard leaves out, or takes too long to call."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._exceptions import ForeignArray
from ._files import may_share_file
from ._types import Array, Shape, name_of

R = TypeVar("R")
# DLPack's kinds of device: the CPU and pinned memory, and CUDA's own and managed memory.
ON_HOST, ON_CARD = (1, 3), (2, 13)
# `dtype.isbuiltin` of a type that another package adds to NumPy.
USER_DEFINED = 2


class NumPy:
    """Also the base of the others, which differ from it in little."""

    def empty(self, shape: Shape, name: str, like: Array) -> Array:
        return np.empty(shape, name)

    def cast(self, x: Array, name: str) -> Array:
        return x.astype(name, copy=False)

    def is_dense(self, x: Array) -> bool:
        """Whether it is row-major without gaps, and its memory holds its plain values."""
        flags = x.flags
        return bool(flags.c_contiguous and flags.aligned and x.dtype.isnative)

    def dense(self, x: Array) -> Array:
        return x if self.is_dense(x) else np.array(x, x.dtype.name, order="C")

    def strides(self, x: Array) -> Shape:
        """In elements, or all 0 if they are not whole numbers of those."""
        size = x.itemsize
        is_whole = not any(stride % size for stride in x.strides)
        return tuple(stride // size * is_whole for stride in x.strides)

    def may_overlap(self, x: Array, y: Array) -> bool:
        return bool(np.may_share_memory(x, y)) or may_share_file(x, y)

    def card(self, x: Array) -> int | None:
        return None

    def takes(self, x: Array, taps: Array) -> bool:
        """Whether a call can have these taps where they are. `together` settles other cases."""
        return False

    def memory(self, x: Array) -> NDArray[Any]:
        """A dense array on the host, as an object with the buffer protocol."""
        # `bfloat16` is not a type of NumPy's own, and has no format there.
        array: NDArray[Any] = x
        return array.view("uint16") if array.dtype.isbuiltin == USER_DEFINED else array

    def to_host(self, x: Array) -> NDArray[Any]:
        return np.asarray(x)

    def adopt(self, x: Array, like: Array) -> Array:
        """A NumPy array, or one of this library, on the device of `like`."""
        return x

    def median(self, x: Array, axis: int) -> Array:
        return np.median(x, axis=axis, keepdims=True)

    def counted(self, first: int, end: int, like: Array) -> Array:
        """A range of integers that can index `like`."""
        return np.arange(first, end)

    def has_gradient(self, x: Array) -> bool:
        return False

    def wait(self, card: int) -> None:
        """For the work on the current stream."""


class CardLibrary(NumPy):
    """One whose arrays can be on a GPU."""

    def address(self, x: Array) -> int:
        raise NotImplementedError

    def raw_stream(self, card: int) -> int:
        """The current stream."""
        raise NotImplementedError

    def lasting_stream(self, card: int) -> tuple[int, Any]:
        """A stream that all threads share, the current one if it is such, and its owner."""
        raise NotImplementedError

    def join(self, card: int, stream: Any) -> None:
        """Makes the current stream and this one each wait for what is queued on the other."""
        raise NotImplementedError


class CuPy(CardLibrary):
    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]

    def run_beside(self, x: Array, call: Callable[..., R], arguments: Any, keywords: Any) -> R:
        """Makes the GPU of `x` current, and lets a graph own all that a captured call allocates.

        CuPy's pool would lend that memory out again, for each replay to overwrite.
        """
        cuda, card = self.cupy.cuda, x.data.device_id
        if card != cuda.runtime.getDevice():
            with x.device:
                return self.run_beside(x, call, arguments, keywords)
        stream = cuda.get_current_stream(card).ptr
        if not (stream and _native.is_captured(stream)):
            return call(*arguments, **keywords)
        allocate, allocated = cuda.get_allocator(), list[Any]()

        def allocate_and_keep(size: int) -> Any:
            allocated.append(allocate(size))
            return allocated[-1]

        _native.keep_with_graph(stream, allocated)
        with cuda.using_allocator(allocate_and_keep):
            return call(*arguments, **keywords)

    def empty(self, shape: Shape, name: str, like: Array) -> Array:
        if like.data.device_id == self.cupy.cuda.runtime.getDevice():
            return self.cupy.ndarray(shape, name)
        with like.device:
            return self.cupy.ndarray(shape, name)

    def cast(self, x: Array, name: str) -> Array:
        with x.device:
            return x.astype(name, copy=False)

    def is_dense(self, x: Array) -> bool:
        return bool(x.flags.c_contiguous)

    def dense(self, x: Array) -> Array:
        if x.flags.c_contiguous:
            return x
        with x.device:
            return x.copy()

    def card(self, x: Array) -> int | None:
        return int(x.data.device_id)

    def takes(self, x: Array, taps: Array) -> bool:
        return type(taps) is type(x) and bool(x.data.device_id == taps.data.device_id)

    def to_host(self, x: Array) -> NDArray[Any]:
        return np.asarray(x.get())

    def adopt(self, x: Array, like: Array) -> Array:
        with like.device:
            return self.cupy.asarray(x)

    def counted(self, first: int, end: int, like: Array) -> Array:
        with like.device:
            return self.cupy.arange(first, end)

    def wait(self, card: int) -> None:
        self.cupy.cuda.get_current_stream(card).synchronize()

    def address(self, x: Array) -> int:
        return int(x.data.ptr)

    def raw_stream(self, card: int) -> int:
        return int(self.cupy.cuda.get_current_stream(card).ptr)

    def lasting_stream(self, card: int) -> tuple[int, Any]:
        cuda = self.cupy.cuda
        stream = cuda.get_current_stream(card)
        if stream.ptr == cuda.Stream.ptds.ptr:
            with cuda.Device(card):
                stream = cuda.Stream(non_blocking=True)
        return stream.ptr, stream

    def join(self, card: int, stream: Any) -> None:
        with self.cupy.cuda.Device(card):
            current = self.cupy.cuda.get_current_stream()
            stream.wait_event(current.record())
            current.wait_event(stream.record())


class Torch(CardLibrary):
    def __init__(self) -> None:
        self.torch = torch = sys.modules["torch"]
        self.plain_types = (torch.Tensor, torch.nn.Parameter)
        self.forward_ad = torch.autograd.forward_ad
        # The public way builds a `Stream`, which takes longer than a launch.
        self.find_stream = getattr(
            torch._C,
            "_cuda_getCurrentRawStream",
            lambda card: torch.cuda.current_stream(card).cuda_stream,
        )

    def needs_operator(self, x: Array, taps: Array) -> bool:
        return self.is_tracked(x) or self.is_tracked(taps) or self.is_recording(x)

    def is_tracked(self, x: Array) -> bool:
        """Whether autograd or a compiler must see what is done with it."""
        if type(x) in self.plain_types:
            return bool(x.is_meta or self.has_gradient(x))
        return type(x) is not np.ndarray

    def has_gradient(self, x: Array) -> bool:
        return (x.requires_grad and self.torch.is_grad_enabled()) or self.is_transformed(x)

    def is_transformed(self, x: Array) -> bool:
        """Whether it has a tangent, or `torch.func` has wrapped it."""
        if type(x) in self.plain_types and not _has_memory(x):
            return True
        return self.forward_ad.unpack_dual(x).tangent is not None

    def is_recording(self, x: Array) -> bool:
        """Whether a tracer or a transform is at work, which sees no write to a tensor's memory."""
        proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
        if self.torch.jit.is_tracing() or (
            proxies
            and self.torch.overrides.has_torch_function_unary(x)
            and proxies.get_proxy_mode()
        ):
            return True
        # A transform wraps every new tensor.
        new = x.detach()
        return type(new) not in self.plain_types or not _has_memory(new)

    def empty(self, shape: Shape, name: str, like: Array) -> Array:
        return like.new_empty(shape, dtype=getattr(self.torch, name))

    def cast(self, x: Array, name: str) -> Array:
        return x.to(getattr(self.torch, name))

    def is_dense(self, x: Array) -> bool:
        return x.is_contiguous() and not (x.is_conj() or x.is_neg() or x._is_zerotensor())

    def dense(self, x: Array) -> Array:
        # Autograd has tensors of zeros without memory.
        if x._is_zerotensor():
            return self.torch.zeros(x.shape, dtype=x.dtype, device=x.device)
        return x if self.is_dense(x) else x.resolve_conj().resolve_neg().contiguous()

    def strides(self, x: Array) -> Shape:
        return tuple(x.stride())

    def may_overlap(self, x: Array, y: Array) -> bool:
        # So no tensor is written behind autograd's back.
        return True

    def card(self, x: Array) -> int | None:
        if x.is_cuda:
            return int(x.get_device())
        if not x.is_cpu:
            raise TypeError(f"firnace takes tensors on the CPU or a CUDA GPU, not on {x.device}")
        return None

    def takes(self, x: Array, taps: Array) -> bool:
        return library_of(taps) is self and bool(taps.is_cpu or x.device == taps.device)

    def memory(self, x: Array) -> NDArray[Any]:
        return self.to_host(x.view(self.torch.int16) if x.dtype is self.torch.bfloat16 else x)

    def to_host(self, x: Array) -> NDArray[Any]:
        x = self.dense(x) if x._is_zerotensor() else x
        return np.asarray((x.float() if x.dtype is self.torch.bfloat16 else x).numpy(force=True))

    def from_host(self, x: NDArray[Any]) -> Array:
        if x.dtype.isbuiltin == USER_DEFINED:
            return self.cast(self.from_host(x.astype("float32")), name_of(x.dtype))
        return self.torch.from_numpy(np.array(x, x.dtype.name, order="C"))

    def adopt(self, x: Array, like: Array) -> Array:
        return (self.from_host(x) if type(x) is np.ndarray else x).to(like.device)

    def median(self, x: Array, axis: int) -> Array:
        # PyTorch's own is the lower of two middle values.
        length = x.shape[axis]
        middle = x.sort(axis).values.narrow(axis, (length - 1) // 2, 2 - length % 2)
        return middle.mean(axis, keepdim=True)

    def counted(self, first: int, end: int, like: Array) -> Array:
        return self.torch.arange(first, end, device=like.device)

    def wait(self, card: int) -> None:
        self.torch.cuda.current_stream(card).synchronize()

    def address(self, x: Array) -> int:
        return int(x.data_ptr())

    def raw_stream(self, card: int) -> int:
        return int(self.find_stream(card))

    def lasting_stream(self, card: int) -> tuple[int, Any]:
        stream = self.torch.cuda.current_stream(card)
        return stream.cuda_stream, stream

    def join(self, card: int, stream: Any) -> None:
        current = self.torch.cuda.current_stream(card)
        stream.wait_stream(current)
        current.wait_stream(stream)


def _has_memory(tensor: Array) -> bool:
    try:
        tensor.data_ptr()
    except RuntimeError:
        return False
    return True


class Dask(NumPy):
    def adopt(self, x: Array, like: Array) -> Array:
        if library_of(x) is self:
            return x
        chunk = library_of(like._meta).adopt(x, like._meta)
        return sys.modules["dask.array"].from_array(chunk, chunks=-1)

    def may_overlap(self, x: Array, y: Array) -> bool:
        return True


HOST = NumPy()
_BY_TYPE: dict[type, NumPy] = {np.ndarray: HOST}
_OTHERS = (("cupy", "ndarray", CuPy), ("torch", "Tensor", Torch), ("dask.array", "Array", Dask))
_OPENED: dict[str, NumPy] = {}


def as_array(x: Array) -> Array:
    """An array of a library that firnace knows. It imports none of them."""
    known = _BY_TYPE.get(type(x))
    if known is not None:
        return _without_empty_chunks(x) if type(known) is Dask else x
    if isinstance(x, list | tuple) and x and is_lazy(x[0]):
        raise TypeError("firnace would compute a list of lazy arrays whole: stack them with Dask")
    if isinstance(x, list | tuple | int | float):
        return np.asarray(x)
    if is_known(x := unlabelled(x)):
        return as_array(x)
    if is_foreign(x):
        raise ForeignArray(f"firnace takes no {type(x)} here: convert it to NumPy, CuPy or PyTorch")
    if is_lazy(x):
        raise TypeError(
            f"firnace would compute a {type(x)} whole: pass a Dask array, or compute it"
        )
    return np.asarray(x)


def is_known(x: object) -> bool:
    if type(x) in _BY_TYPE:
        return True
    for module, class_name, library in _OTHERS:
        if isinstance(x, getattr(sys.modules.get(module), class_name, ())):
            _BY_TYPE[type(x)] = _OPENED.setdefault(module, library())
            return True
    return False


def is_foreign(x: object) -> bool:
    """Whether it is an array of another library, such as JAX."""
    return hasattr(type(x), "__dlpack__") and not isinstance(x, np.ndarray) and not is_known(x)


def is_lazy(x: Any) -> bool:
    return hasattr(type(x), "__dask_graph__") and x.__dask_graph__() is not None


def unlabelled(x: Any) -> Any:
    """The array inside one of xarray's."""
    xarray = sys.modules.get("xarray")
    return x.data if xarray and isinstance(x, xarray.DataArray | xarray.Variable) else x


def card_of(x: Any) -> int | None:
    """The GPU of any argument."""
    if is_known(x):
        return library_of(x).card(x)
    kind, number = x.__dlpack_device__() if is_foreign(x) else (ON_HOST[0], 0)
    if kind not in ON_HOST + ON_CARD:
        raise TypeError(f"firnace takes arrays on the CPU or a CUDA GPU, not on DLPack's {kind!r}")
    return int(number) if kind in ON_CARD else None


def _without_empty_chunks(x: Array) -> Array:
    """Dask's reductions, reshaping and broadcasting fail on those."""
    if not any(0 in sizes for sizes in x.chunks):
        return x
    return x.rechunk(tuple(tuple(filter(None, sizes)) or (0,) for sizes in x.chunks))


def library_of(x: Array) -> NumPy:
    return _BY_TYPE.get(type(x)) or _BY_TYPE[type(as_array(x))]


def together(x: Array, y: Array) -> tuple[Array, Array]:
    """Both in one library and on one device. NumPy yields to the others, and the host to a GPU."""
    first, second = library_of(x), library_of(y)
    if isinstance(first, Dask) or isinstance(second, Dask):
        if isinstance(first, Torch) or isinstance(second, Torch):
            raise TypeError("a Dask array does not go with a tensor: convert that to NumPy or CuPy")
        leads = isinstance(first, Dask)
    elif first is HOST or second is HOST:
        leads = second is HOST
    elif first is not second:
        raise TypeError("one call takes arrays of CuPy or of PyTorch, not of both")
    elif x.device == y.device:
        return x, y
    elif None in (first.card(x), second.card(y)):
        leads = second.card(y) is None
    else:
        raise ValueError(f"the arrays are on two GPUs: {x.device} and {y.device}")
    return (x, first.adopt(y, x)) if leads else (second.adopt(x, y), y)


def moveaxis(x: Array, source: Any, destination: Any) -> Array:
    """`vmap` has no rule for PyTorch's function of this name."""
    if isinstance(library_of(x), Torch):
        return x.movedim(source, destination)
    return np.moveaxis(x, source, destination)


def has_gradient(x: Array) -> bool:
    """Whether PyTorch differentiates it in either mode, or maps over it."""
    return type(x) is not np.ndarray and library_of(x).has_gradient(x)


def refuse_gradient(x: Array) -> None:
    if has_gradient(x):
        raise NotImplementedError(
            "this call has no gradient in that tensor, nor can it be mapped over it: detach it. "
            "Linear filters have gradients in their samples and taps, and spectra in their samples"
        )
