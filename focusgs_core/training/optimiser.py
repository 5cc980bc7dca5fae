"""AdamW with its schedule, clipping and a running average of the weights."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from pydantic import Field
from torch import Tensor, nn

from focusgs_core.settings import Settings

_LONGEST_WARMUP_SHARE = 0.1
_MOMENTS = ("exp_avg", "exp_avg_sq")


class OptimiserSettings(Settings):
    steps: int = Field(default=1000, ge=1)
    """Optimiser steps in the whole run."""
    max_minutes: float | None = Field(default=None, gt=0)
    """End after this much training time if that comes first; the learning rate then decays within it."""
    learning_rate: float = Field(default=3e-4, gt=0)
    """The peak, reached at the end of the warm-up."""
    backbone_rate_share: float = Field(default=0.1, ge=0)
    """A trainable backbone learns at this share of the learning rate."""
    warmup_steps: int = Field(default=100, ge=0)
    """Steps of linear warm-up; it never takes more than a tenth of the run."""
    final_rate_share: float = Field(default=0.02, ge=0, le=1)
    """The cosine decay ends at this share of the peak."""
    weight_decay: float = Field(default=0.01, ge=0)
    """For matrices and kernels; biases and norms have none."""
    max_gradient_norm: float = Field(default=1.0, gt=0)
    """Longer gradients are clipped to this norm."""
    ema_decay: float = Field(default=0.0, ge=0, lt=1)
    """Above 0, the saved model is a running average of the weights with this decay."""

    def share_done(self, step: int, seconds: float) -> float:
        return min(1.0, max(step / self.steps, seconds / (60 * (self.max_minutes or math.inf))))

    def rate_at(self, step: int, seconds: float) -> float:
        warmed = max((step + 1) / max(self.warmup_steps, 1), self.share_done(step + 1, seconds) / _LONGEST_WARMUP_SHARE)
        cosine = (1 + math.cos(math.pi * self.share_done(step, seconds))) / 2
        return self.learning_rate * min(1.0, warmed) * (self.final_rate_share + (1 - self.final_rate_share) * cosine)


class Optimiser:
    def __init__(self, module: nn.Module, settings: OptimiserSettings) -> None:
        self.settings = settings
        self.named = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
        self.weights: list[Tensor] = list(self.named.values())
        self.average = [weight.detach().clone() for weight in self.weights] if settings.ema_decay else []
        self.updates = 0
        kinds = defaultdict(list)
        for name, weight in self.named.items():
            rate_share = settings.backbone_rate_share if "backbone" in name else 1.0
            kinds[rate_share, settings.weight_decay if weight.ndim > 1 else 0.0].append(weight)
        groups = [{"params": part, "share": share, "weight_decay": decay} for (share, decay), part in kinds.items()]
        on_gpu = self.weights[0].is_cuda
        self.adamw = torch.optim.AdamW(groups, fused=on_gpu or None, foreach=None if on_gpu else True)

    def gradients(self) -> list[Tensor]:
        """Zero for a weight that this step did not use, so that every rank has the same list."""
        for weight in self.weights:
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
        return [weight.grad for weight in self.weights if weight.grad is not None]

    def clip(self) -> Tensor:
        """Returns the norm before clipping, without waiting for the device."""
        return nn.utils.clip_grad_norm_(self.weights, self.settings.max_gradient_norm, foreach=True)

    @torch.no_grad()
    def update(self, learning_rate: float) -> None:
        for group in self.adamw.param_groups:
            group["lr"] = learning_rate * group["share"]
        self.adamw.step()
        self.updates += 1
        if self.average:
            # The decay starts low, so that a short run is not dominated by its first weights.
            decay = min(self.settings.ema_decay, self.updates / (self.updates + 9))
            torch._foreach_lerp_(self.average, self.weights, 1 - decay)

    def swap_in_average(self) -> None:
        for index, average in enumerate(self.average):
            self.weights[index].data, self.average[index] = average, self.weights[index].data

    @contextmanager
    def averaged(self) -> Iterator[None]:
        self.swap_in_average()
        try:
            yield
        finally:
            self.swap_in_average()

    def state(self) -> dict[str, Tensor]:
        tensors = {"updates": torch.tensor(self.updates)}
        for index, (name, weight) in enumerate(self.named.items()):
            tensors[f"weight/{name}"] = weight
            tensors |= {f"{moment}/{name}": self.adamw.state[weight][moment] for moment in _MOMENTS if self.updates}
            if self.average:
                tensors[f"average/{name}"] = self.average[index]
        return tensors

    @torch.no_grad()
    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self.updates = int(tensors["updates"])
        for index, (name, weight) in enumerate(self.named.items()):
            if "doubt_head." in name and f"weight/{name}" not in tensors:
                continue  # the run began with checkpoint format 1
            weight.copy_(tensors[f"weight/{name}"])
            if self.updates:
                # The fused step needs each moment in its weight's memory layout.
                moments = {moment: torch.empty_like(weight).copy_(tensors[f"{moment}/{name}"]) for moment in _MOMENTS}
                self.adamw.state[weight] = moments | {"step": torch.tensor(float(self.updates), device=weight.device)}
            if self.average:
                self.average[index].copy_(tensors[f"average/{name}"])
