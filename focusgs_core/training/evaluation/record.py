"""The scores of one sample, in a form that adds up over samples."""

import math

from pydantic import BaseModel
from torch import Tensor


class Record(BaseModel):
    """Keys are paths in metrics.json, such as `novel.psnr`."""

    index: int
    name: str
    values: dict[str, list[float]] = {}  # one for each view, or one for the sample; averaged
    shares: dict[str, tuple[int, int]] = {}  # hits, and of how many; pooled
    moments: dict[str, list[float]] = {}  # for Pearson's coefficient
    unreadable: str | None = None
    outside_protocol: str | None = None

    def add(self, key: str, values: Tensor | float) -> None:
        """NaN stands for a view that has no pixel to score."""
        numbers = values.flatten().tolist() if isinstance(values, Tensor) else [values]
        self.values.setdefault(key, []).extend(round(number, 6) for number in numbers if not math.isnan(number))

    def add_share(self, key: str, hits: Tensor, among: Tensor) -> None:
        old_hits, old_count = self.shares.get(key, (0, 0))
        self.shares[key] = (old_hits + int((hits & among).sum()), old_count + int(among.sum()))

    def add_moments(self, key: str, sums: Tensor) -> None:
        self.moments[key] = (sums + sums.new_tensor(self.moments.get(key, 0))).tolist()
