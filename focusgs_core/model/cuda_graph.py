"""Replaying the model as one CUDA graph: launching its thousand small kernels takes longer than running them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

logger = logging.getLogger(__name__)

Inputs = TypeVar("Inputs")
Outputs = TypeVar("Outputs")


def map_tensors(change: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `change` to the matching tensors of nested dataclasses."""
    if isinstance(tree, Tensor):
        return change(tree, *others)
    if not is_dataclass(tree) or isinstance(tree, type):
        return tree
    names = [field.name for field in fields(tree)]
    return replace(tree, **{n: map_tensors(change, *(getattr(each, n) for each in (tree, *others))) for n in names})


def _upload(slot: Tensor, values: Tensor) -> Tensor:
    """Only a copy from pinned memory lets the host go on while the device is still busy."""
    return slot.copy_(values.pin_memory() if slot.is_cuda and values.is_cpu else values, non_blocking=True)


@dataclass(frozen=True)
class _Capture:
    graph: torch.cuda.CUDAGraph
    inputs: Any
    outputs: Any


class GraphReplay:
    """One graph for each function and shape of its inputs. Calibration is an input, so it may change freely."""

    def __init__(self, fuse_first: bool) -> None:
        """Only the first graph is ever fused: a camera that dies must not stop the model for minutes."""
        self._fuse_first = fuse_first
        self._captures: dict[tuple, _Capture] = {}

    def __deepcopy__(self, memo: dict) -> "GraphReplay":
        return GraphReplay(self._fuse_first)

    def __call__(self, forward: Callable[[Inputs], Outputs], inputs: Inputs, device: torch.device) -> Outputs:
        key = forward, map_tensors(lambda values: values.shape, inputs)
        with torch.cuda.device(device):
            if key not in self._captures:
                self._captures[key] = self._capture(forward, map_tensors(lambda t: t.to(device, copy=True), inputs))
            capture = self._captures[key]
            map_tensors(_upload, capture.inputs, inputs)
            capture.graph.replay()
            return map_tensors(Tensor.clone, capture.outputs)

    def _capture(self, forward: Callable[[Inputs], Any], inputs: Inputs) -> _Capture:
        # Libraries choose their kernels and make their workspaces on a first call, which a capture forbids.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            forward(inputs)
            if self._fuse_first and not self._captures:
                logger.info("Fusing the model's GPU kernels. Unless they are cached, this takes minutes.")
                forward = torch.compile(forward, fullgraph=True, dynamic=False)
                forward(inputs)
        torch.cuda.current_stream().wait_stream(stream)
        # Outputs are copied out at once, so the graphs can share their working memory.
        pool = next((capture.graph.pool() for capture in self._captures.values()), None)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
            outputs = forward(inputs)
        return _Capture(graph, inputs, outputs)
