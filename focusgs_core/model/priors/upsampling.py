"""From cells to pixels, with silhouettes kept sharp."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from focusgs_core.model.layers import FEATURE_STRIDE as CELL
from focusgs_core.model.layers import shrink, zeroed

_LIKENESS_GAIN = 15.0


class GuidedUpsampling(nn.Module):
    """Each pixel takes its own mix of the nine nearest cells, and prefers those that are as bright as itself."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mixing_head = zeroed(nn.Linear(channels, 9 * CELL**2))
        self.likeness_head = zeroed(nn.Conv2d(channels, 1, 1))
        distance = ((torch.arange(CELL) + 0.5) / CELL - 0.5 - torch.arange(-1, 2)[:, None]).square()
        self.mixing_head.bias.data = -1.5 * (distance[:, None, :, None] + distance[None, :, None, :]).flatten()

    def forward(
        self,
        maps: Float[Tensor, "camera map rows columns"],
        features: Float[Tensor, "camera channel rows columns"],
        grey: Float[Tensor, "camera height width"],
    ) -> Float[Tensor, "map camera height width"]:
        # A pixel's place in its cell comes first, so that every operation runs over whole planes of cells.
        count, _, rows, columns = maps.shape
        cells = features.permute(0, 2, 3, 1).flatten(0, 2)
        logits = torch.addmm(self.mixing_head.bias[:, None], self.mixing_head.weight, cells.T)
        pixel_grey = grey.view(count, rows, CELL, columns, CELL).permute(2, 4, 0, 1, 3).contiguous()
        aversion = -_LIKENESS_GAIN * self.likeness_head(features)[:, 0].clamp(max=1).exp()
        padded = F.pad(torch.cat([shrink(grey, CELL), maps], dim=1), (1, 1, 1, 1), mode="replicate").transpose(0, 1)
        total = maps.new_zeros(maps.shape[1], CELL, CELL, count, rows, columns)
        weight = torch.full_like(pixel_grey, 1e-30)
        for number, logit in enumerate(logits.view(9, *pixel_grey.shape).unbind(0)):
            neighbour = padded.narrow(2, number // 3, rows).narrow(3, number % 3, columns).contiguous()
            mix = torch.addcmul(logit, (pixel_grey - neighbour[0]).abs(), aversion).clamp(-60, 60).exp()
            total.addcmul_(mix, neighbour[1:, None, None])
            weight.add_(mix)
        return (total / weight).permute(0, 3, 4, 1, 5, 2).reshape(-1, *grey.shape)
