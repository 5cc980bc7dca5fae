"""Choosing where to compute, and in which precision."""

import torch

from focusgs_core.errors import InputError

_CPU_HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def resolve_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` takes the GPU if there is one. A GPU that was asked for and is absent is an error."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise InputError(f"unknown device {name!r}; use auto, cpu, cuda or cuda:N")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name} was asked for, but torch sees {torch.cuda.device_count()} CUDA devices")
    return torch.device(name)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support, bfloat16 is emulated and ten times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).major >= 8
    return device.type == "cpu" and _CPU_HAS_BFLOAT16
