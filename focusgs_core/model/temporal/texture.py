"""Pictures made ready for matching, whatever their exposure."""

from dataclasses import dataclass

import torch

from focusgs_core.model.filters import Maps, blurred, halved

_DETAIL_PX = 1.5
_WINDOW_PX = 2.0
_NOISE = 0.01
_FAINT = 0.02


@dataclass(frozen=True)
class Textures:
    """Brightness less its local mean, over its local contrast; 0 where masked."""

    fine: Maps  # at half the working size
    coarse: Maps  # at a quarter

    @classmethod
    def of(cls, colors: Maps, valid: Maps) -> "Textures":
        grey = colors.mean(1, keepdim=True)
        return cls(_texture(grey, valid), _texture(halved(grey), halved(valid)))


def _texture(grey: Maps, valid: Maps) -> Maps:
    detail = (grey - blurred(grey, _DETAIL_PX)) * (valid > 0.99)
    return detail * (blurred(detail * detail, _WINDOW_PX) + _NOISE**2).rsqrt()


def window_means(maps: Maps) -> Maps:
    """Around each cell of 2 x 2 pixels."""
    return blurred(maps, _WINDOW_PX, (maps.shape[-2] // 2, maps.shape[-1] // 2))


def correlation(product: Maps, our_energy: Maps, their_energy: Maps) -> Maps:
    """From the window means of two textures' product and squares. Near 0 where either is faint."""
    return product * torch.rsqrt((our_energy + _FAINT) * (their_energy + _FAINT))
