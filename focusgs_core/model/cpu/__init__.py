"""What the model runs in place of plain torch when it infers on the CPU. Tests hold each to its torch twin."""

import torch
from torch import Tensor


def infers_on_cpu(values: Tensor) -> bool:
    """False while torch records the work, for gradients or as a graph."""
    return values.is_cpu and not (torch.is_grad_enabled() or torch.compiler.is_compiling() or torch.jit.is_tracing())
