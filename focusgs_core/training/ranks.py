"""The processes of one training run: a single one, or those that torchrun or SLURM started."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from focusgs_core.devices import resolve_device
from focusgs_core.errors import InputError, import_extra
from focusgs_core.ranks import Rank

T = TypeVar("T")


class Ranks:
    """A process on its own never imports Lightning, which takes seconds."""

    def __init__(self, device: str) -> None:
        own = Rank.from_environment()
        self.rank, self.count, self.device = own.index, own.count, resolve_device(device)
        self._fabric: Any = None
        if self.count > 1:
            self._fabric = _join(self.device.type, self.count)
            self.device = self._fabric.device
        if self.device.type == "cuda" and self.device.index is not None:
            torch.cuda.set_device(self.device)

    @property
    def first(self) -> bool:
        return self.rank == 0

    def ask_first(self, work: Callable[[], T]) -> T:
        """Only the first rank does the work. All get its result or its refusal, so none is left waiting."""
        if self.count == 1:
            return work()
        try:
            answer: Any = work() if self.first else None
        except (InputError, OSError) as error:
            answer = error
        answer = self._fabric.broadcast(answer)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors if self.count > 1 else ():
            shared = tensor.detach().contiguous()
            torch.distributed.broadcast(shared, src=0)
            tensor.detach().copy_(shared)

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the ranks, in one exchange."""
        if self.count == 1:
            return
        total = self._fabric.all_reduce(torch.cat([tensor.flatten() for tensor in tensors]), reduce_op="sum")
        for tensor, part in zip(tensors, total.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))


def _join(accelerator: str, count: int) -> Any:
    lightning = import_extra("lightning.fabric", "train")
    environments = lightning.plugins.environments
    if "LOCAL_WORLD_SIZE" in os.environ:
        cluster, nodes = environments.TorchElasticEnvironment(), count // int(os.environ["LOCAL_WORLD_SIZE"])
    elif "SLURM_STEP_NUM_NODES" in os.environ:
        cluster, nodes = environments.SLURMEnvironment(auto_requeue=False), int(os.environ["SLURM_STEP_NUM_NODES"])
    else:
        raise InputError(f"WORLD_SIZE is {count}, but neither torchrun nor srun started this process")
    fabric = lightning.Fabric(
        accelerator=accelerator, strategy="ddp", devices=count // nodes, num_nodes=nodes, plugins=[cluster]
    )
    fabric.launch()
    return fabric
