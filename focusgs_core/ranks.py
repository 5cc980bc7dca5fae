"""Which share of a job this process has under torchrun or SLURM's srun."""

import os
from dataclasses import dataclass

import torch

from focusgs_core.devices import resolve_device

# Index, count, index on this machine. SLURM_NTASKS is no use: sbatch sets it for a lone process too.
_LAUNCHERS = (("RANK", "WORLD_SIZE", "LOCAL_RANK"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"))


@dataclass(frozen=True)
class Rank:
    index: int = 0
    count: int = 1
    local_index: int = 0
    stretch: int = 1  # how many items in a row a rank takes

    @classmethod
    def from_environment(cls) -> "Rank":
        for names in _LAUNCHERS:
            if all(name in os.environ for name in names):
                return cls(*(int(os.environ[name]) for name in names))
        return cls()

    def owns(self, item: int) -> bool:
        return item // self.stretch % self.count == self.index

    def share(self, item_count: int) -> list[int]:
        return list(filter(self.owns, range(item_count)))

    def device(self, name: str = "auto") -> torch.device:
        """Ranks on one machine take one GPU each, unless `name` picks one."""
        device = resolve_device(name)
        if device.type == "cuda" and device.index is None:
            return torch.device("cuda", self.local_index % torch.cuda.device_count())
        return device
