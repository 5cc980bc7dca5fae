"""The processes of one training run: a single one, or those that torchrun or SLURM started."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from focusgs_core.errors import InputError, import_extra
from focusgs_core.ranks import Rank

T = TypeVar("T")


class Ranks:
    """A process on its own never imports Lightning, which takes seconds."""

    def __init__(self, device: str) -> None:
        own = Rank.from_environment()
        self.rank, self.count, self.device = own.index, own.count, own.device(device)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        self._fabric: Any = _join(own, self.device) if self.count > 1 else None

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


def _join(own: Rank, device: torch.device) -> Any:
    lightning = import_extra("lightning.fabric", "train")
    environments = lightning.plugins.environments
    if "SLURM_STEP_NODELIST" in os.environ:
        first_node = environments.SLURMEnvironment.resolve_root_node_address(os.environ["SLURM_STEP_NODELIST"])
        os.environ.setdefault("MASTER_ADDR", first_node)
        os.environ.setdefault("MASTER_PORT", str(15_000 + int(os.environ["SLURM_JOB_ID"]) % 10_000))
    if not {"MASTER_ADDR", "MASTER_PORT"} <= set(os.environ):
        raise InputError(f"this process is one of {own.count}, but MASTER_ADDR and MASTER_PORT are not both set")

    class NodeOfItsOwn(environments.LightningEnvironment):  # type: ignore[name-defined]
        """Lightning's own SLURM support refuses --ntasks, and tasks that each see only their own GPU."""

        creates_processes_externally = True

        def node_rank(self) -> int:
            return own.index

        def local_rank(self) -> int:
            return 0

    devices = [device.index] if device.type == "cuda" else 1
    fabric = lightning.Fabric(
        accelerator=device.type, strategy="ddp", devices=devices, num_nodes=own.count, plugins=[NodeOfItsOwn()]
    )
    fabric.launch()
    return fabric
