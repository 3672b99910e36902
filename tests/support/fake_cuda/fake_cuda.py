"""Tensors that report the device cuda:0, and compute on the CPU.

It raises on mixed devices, `.numpy()` and CPU generators, applies CUDA's autocast rules, and counts
host synchronisations. It needs a CPU build of PyTorch and uses private names, so import it before
torch, in a process of its own. It loads `guard.so`, built from guard.cpp, from its directory.
"""

import collections
import ctypes
import fcntl
import functools
import os
import time
import traceback
from pathlib import Path
from types import SimpleNamespace

ctypes.CDLL(str(Path(__file__).with_name("guard.so")))

import torch  # noqa: E402
from torch.utils._foreach_utils import _foreach_supported_types  # noqa: E402
from torch.utils._python_dispatch import (  # noqa: E402
    TorchDispatchMode,
    _disable_current_modes,
    return_and_correct_aliasing,
)

aten, CUDA = torch.ops.aten, torch.device("cuda", 0)

SYNCHRONISATIONS = collections.Counter()
"""Counts by the source line in pssp_opt that caused them."""
UPLOAD_SIZES = []
"""The bytes of each copy to the GPU."""
RECURRENT_DTYPES = set()
"""The dtypes in which recurrent layers were trained."""

_COPIES = {aten.copy_.default, aten._to_copy.default}
_INDEXING = {
    aten.index.Tensor,
    aten.index_put_.default,
    aten.index_put.default,
    aten._index_put_impl_.default,
}
_PRODUCTS = {aten.mm, aten.addmm, aten.bmm, aten.convolution, aten.convolution_backward}
_SYNCHRONISING = {aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default}
_SCALAR_TYPES = {int, float, bool, type(None)}
_HALF_DTYPES = {torch.float16, torch.bfloat16}
_has_faults = False


class FakeGpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real):
        self = torch.Tensor._make_wrapper_subclass(
            cls,
            real.shape,
            strides=real.stride(),
            storage_offset=real.storage_offset(),
            dtype=real.dtype,
            device=CUDA,
        )
        torch._C._set_conj(self, real.is_conj())
        torch._C._set_neg(self, real.is_neg())
        self.real_ = real
        return self

    def __repr__(self):
        return f"FakeGpuTensor({self.real_})"

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        return self.detach().cpu().numpy()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


class _Mode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        """False omits the wrapper that imports the compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


_Traits = collections.namedtuple("_Traits", "is_copy is_indexing is_product is_mutable is_view")


@functools.cache
def _get_traits(func):
    """Return an operator's properties, which are slow to look up for every call."""
    is_view = func.is_view or torch.Tag.inplace_view in func.tags
    is_product = func.overloadpacket in _PRODUCTS
    return _Traits(func in _COPIES, func in _INDEXING, is_product, func._schema.is_mutable, is_view)


def _map_tensors(function, value):
    """Apply `function` to each tensor in `value`. `tree_map` is slower than the operations."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, (list, tuple)):
        return type(value)(
            [
                part if type(part) in _SCALAR_TYPES else _map_tensors(function, part)
                for part in value
            ]
        )
    if isinstance(value, dict):
        return {key: _map_tensors(function, part) for key, part in value.items()}
    return value


def _multiply(func, args, kwargs, tensors):
    """Call `func`, accumulating half-precision products in float32, as a GPU does.

    Most CPUs are slow at products in half precision.
    """
    dtypes = {tensor.dtype for tensor in tensors}
    if not kwargs and len(dtypes) == 1 and dtypes <= _HALF_DTYPES:
        (half,) = dtypes
        return _map_tensors(lambda t: t.to(half), func(*_map_tensors(torch.Tensor.float, args)))
    return func(*args, **kwargs)


def _reject_mixed_devices(func, traits, args, tensors):
    for tensor in [args[0], *args[2:3]] if traits.is_indexing else tensors:
        is_written = tensor is args[0] and traits.is_mutable
        if not isinstance(tensor, FakeGpuTensor) and (tensor.ndim or is_written):
            raise RuntimeError(f"{func}: expected all tensors on one device, found cuda:0 and cpu")


def _count_synchronisations(func, traits, args, kwargs, host_tensors, to_gpu):
    is_upload = traits.is_copy and to_gpu and host_tensors
    if is_upload:
        UPLOAD_SIZES.append(host_tensors[0].nbytes)
    # A mask's size is known only on the GPU, and an index on the host is copied synchronously.
    has_blocking_index = traits.is_indexing and any(
        index.dtype == torch.bool or not isinstance(index, FakeGpuTensor)
        for index in args[1]
        if index is not None
    )
    is_blocking_upload = is_upload and not kwargs.get("non_blocking")
    if not to_gpu or func in _SYNCHRONISING or has_blocking_index or is_blocking_upload:
        lines = (f"{frame.f_code.co_filename}:{n}" for frame, n in traceback.walk_stack(None))
        SYNCHRONISATIONS[next((line for line in lines if "pssp_opt/" in line), "?")] += 1


def invalidate_contexts():
    """Fail every later kernel of the processes that have a context, as a fault under MPS does.

    The first fault waits until two trainers hold the GPU's lock, whose directory is in TMPDIR.
    """
    path = Path(os.environ["FAKE_CUDA_FAULT_FILE"])
    while not path.exists() and len(list(Path(os.environ["TMPDIR"]).glob("*/*.active"))) < 2:
        time.sleep(0.05)
    path.write_text(str(time.time()))


@functools.cache
def _create_context():
    """Return the time of this process's first kernel."""
    if name := os.environ.get("FAKE_CUDA_EXCLUSIVE_FILE"):
        if "CUDA_MPS_PIPE_DIRECTORY" in os.environ:
            raise RuntimeError("CUDA error: MPS client failed to connect to the MPS server")
        try:
            fcntl.flock(os.open(name, os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy") from None
    return time.time()


def _check_context():
    created_at, name = _create_context(), os.environ.get("FAKE_CUDA_FAULT_FILE")
    if name and Path(name).exists() and float(Path(name).read_text() or "inf") > created_at:
        raise RuntimeError("CUDA error: an illegal memory access was encountered")


def _run(func, args, kwargs):
    tensors, host_tensors, wrappers = [], [], {}

    def unwrap(tensor):
        tensors.append(tensor)
        if isinstance(tensor, FakeGpuTensor):
            wrappers[id(tensor.real_)] = tensor
            return tensor.real_
        host_tensors.append(tensor)
        return tensor

    def wrap(tensor):
        is_argument = traits.is_mutable and id(tensor) in wrappers
        return wrappers[id(tensor)] if is_argument else FakeGpuTensor(tensor)

    real_args, real_kwargs = _map_tensors(unwrap, args), kwargs and _map_tensors(unwrap, kwargs)
    on_gpu, target = bool(wrappers), kwargs.get("device")
    to_gpu = torch.device(target).type == "cuda" if target is not None else on_gpu
    if not (on_gpu or to_gpu):
        return func(*args, **kwargs)
    if _has_faults:
        _check_context()
    traits = _get_traits(func)
    if func is aten.copy_.default:
        to_gpu = isinstance(args[0], FakeGpuTensor)
    if on_gpu and host_tensors and not traits.is_copy:
        _reject_mixed_devices(func, traits, args, tensors)
    if to_gpu and kwargs.get("generator") is not None:
        raise RuntimeError(f"{func}: expected a 'cuda' generator but found 'cpu'")
    _count_synchronisations(func, traits, args, kwargs, host_tensors, to_gpu)
    if target is not None:
        real_kwargs["device"] = torch.device("cpu")
    if func is aten._to_copy.default:
        # A non-blocking copy needs pinned memory, which a CPU build does not have.
        real_kwargs.pop("non_blocking", None)
    with torch._C._DisableAutocast():
        if traits.is_product:
            result = _multiply(func, real_args, real_kwargs, tensors)
        else:
            result = func(*real_args, **real_kwargs)
    if not to_gpu:
        return result
    result = _map_tensors(wrap, result)
    if traits.is_view or (traits.is_mutable and "out" in kwargs):
        return return_and_correct_aliasing(func, args, kwargs, result)
    return result


class _HostFunction(torch.autograd.Function):
    """Runs `function` on float32 CPU copies of GPU tensors, as one kernel.

    It bypasses the dispatch mode, through which an RNN would call Python at every time step.
    """

    @staticmethod
    def forward(ctx, function, *tensors):
        ctx.dtype = tensors[0].dtype
        with _disable_current_modes(), torch.enable_grad():
            ctx.inputs = [t.real_.to(torch.float32, copy=True).requires_grad_() for t in tensors]
            ctx.outputs = function(*ctx.inputs)
            return tuple(FakeGpuTensor(t.detach().to(ctx.dtype, copy=True)) for t in ctx.outputs)

    @staticmethod
    def backward(ctx, *output_gradients):
        with _disable_current_modes():
            on_host = [gradient.real_.float() for gradient in output_gradients]
            gradients = torch.autograd.grad(ctx.outputs, ctx.inputs, on_host)
            return None, *(FakeGpuTensor(gradient.to(ctx.dtype)) for gradient in gradients)


def _wrap_rnn(original):
    """Return a replacement for a cuDNN RNN, with its checks and its float32 accumulation."""

    def run(values, state, weights, *options):
        if not values.is_cuda:
            return original(values, state, weights, *options)
        assert all(weight.is_cuda and weight.dtype == values.dtype for weight in weights)
        assert not torch.is_autocast_enabled("cuda"), "autocast gives cuDNN's RNNs float16"
        if torch.is_grad_enabled():
            assert options[3], "cuDNN's RNNs have no gradient outside training mode"
            RECURRENT_DTYPES.add(values.dtype)
        is_lstm = not isinstance(state, torch.Tensor)

        def run_on_host(values, *tensors):
            if is_lstm:
                return original(values, tensors[:2], tensors[2:], *options)
            return original(values, tensors[0], tensors[1:], *options)

        return _HostFunction.apply(run_on_host, values, *(state if is_lstm else [state]), *weights)

    return run


def stub_cuda_functions(**return_values):
    """Replace the named functions of `torch.cuda` with ones that return these values."""
    for name, value in return_values.items():
        setattr(torch.cuda, name, lambda *_, value=value, **__: value)


def install():
    torch._C._set_only_lift_cpu_tensors(True)
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    torch.autograd.set_multithreading_enabled(False)
    stub_cuda_functions(
        _lazy_init=None,
        is_available=True,
        device_count=1,
        current_device=0,
        is_bf16_supported=True,
        get_device_name="Fake GPU",
        get_device_capability=(9, 0),
        get_device_properties=SimpleNamespace(
            uuid="fake", total_memory=16 * 10**9, multi_processor_count=80
        ),
        synchronize=None,
        empty_cache=None,
        reset_peak_memory_stats=None,
        max_memory_allocated=10**6,
        memory_reserved=0,
        mem_get_info=(16 * 10**9, 16 * 10**9),
    )
    torch.cuda.manual_seed = torch.default_generator.manual_seed
    torch.cuda.manual_seed_all = lambda _: None
    torch.backends.cudnn.is_acceptable = lambda _: False
    _foreach_supported_types.append(FakeGpuTensor)
    torch._VF.lstm, torch._VF.gru = _wrap_rnn(torch._VF.lstm), _wrap_rnn(torch._VF.gru)
    _Mode().__enter__()


def configure_process():
    """Give this process a fake GPU for each visible one, with the options in its environment."""
    if not (visible := os.environ.get("CUDA_VISIBLE_DEVICES")):
        return
    global _has_faults
    _has_faults = any(name.startswith("FAKE_CUDA_") for name in os.environ)
    install()
    stub_cuda_functions(device_count=len(visible.split(",")))
    if os.environ.get("FAKE_GPU_CONTENTION"):
        from pssp_opt.training.devices import memory

        stub_cuda_functions(mem_get_info=(10**9, 16 * 10**9))
        memory._CONTENTION_TIMEOUT_SECONDS = 0.5
    if models := os.environ.get("FAKE_GPU_DOCTOR_MODELS"):
        from pssp_opt.workers import doctor

        doctor.BUILT_IN = {name: doctor.BUILT_IN[name] for name in models.split(",")}
