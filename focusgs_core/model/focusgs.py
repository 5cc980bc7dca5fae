"""The whole model: base, ambiguity, completion and fill."""

import logging
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, Gaussians, PixelPicture, PosedImages, Reconstruction, RigFrame
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import camera_pose
from focusgs_core.model.ambiguity import AmbiguityConfig, find_ambiguity
from focusgs_core.model.base.pixel_aligned import PixelAlignedBase
from focusgs_core.model.completion import StructureCompletion
from focusgs_core.model.config import ModelConfig
from focusgs_core.model.cuda_graph import GraphReplay, Inputs, Outputs, map_tensors
from focusgs_core.model.fill import Fill
from focusgs_core.model.ground import NOMINAL_HEIGHT_M, Ground
from focusgs_core.model.layers import PixelHead
from focusgs_core.model.plane_sweep import PlaneSweepBase
from focusgs_core.model.priors.prior import Correction

logger = logging.getLogger(__name__)

# A base takes (PosedImages, Ground), returns a BaseScene, and has `channels` and a last layer `head`.
BASES: dict[str, Callable[[ModelConfig], nn.Module]] = {
    "pixel_aligned": lambda config: PixelAlignedBase(config.prior, config.encoder, config.head),
    "plane_sweep": lambda config: PlaneSweepBase(config.plane_sweep),
}


class FocusGS(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.base = BASES[config.base](config)
        channels = self.base.channels
        assert isinstance(channels, int)
        self.mask_head = PixelHead(channels, 1) if config.completion.placement == "learned_mask" else None
        self.completion = StructureCompletion(config.completion, channels) if config.completion.queries else None
        self.fill = Fill(config.fill) if config.fill.rows else None
        self._replay = GraphReplay(config.fuse_kernels)
        self._checked_training = False

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def is_trained(self) -> bool:
        """Last layers start at zero, and only training moves them."""
        last = ("head.weight", "head.linear.weight")
        heads = (parameter for name, parameter in self.base.named_parameters() if name.endswith(last))
        return any(bool(parameter.any()) for parameter in heads)

    def forward(self, inputs: PosedImages, correct: Correction | None = None) -> Reconstruction:
        """Static in shape and free of host synchronisation, so that it can be captured as a CUDA graph."""
        ground = Ground.under(inputs.cameras, self.config.ground_z_m)
        base = self.base(inputs, ground) if correct is None else self.base(inputs, ground, correct)
        ambiguity_logit = None if self.mask_head is None else self.mask_head(base.features)[0]
        if ambiguity_logit is None:
            ambiguity = find_ambiguity(base.depth, inputs.valid, self.config.ambiguity)
        else:
            ambiguity = (ambiguity_logit >= 0) & inputs.valid
        parts = [base.gaussians]
        if self.completion is not None:
            parts.append(self.completion(base, ambiguity, inputs))
        if self.fill is not None:
            parts.append(self.fill(base.depth, inputs, ground))
        gaussians = Gaussians.concatenate(parts)
        return Reconstruction(gaussians, inputs.cameras, base.depth, ambiguity, base.sky, inputs.valid, ambiguity_logit)

    @torch.no_grad()
    def reconstruct(self, frame: RigFrame) -> Reconstruction:
        """A pure function of the frame."""
        return self.infer(self.inputs_of(frame))

    def inputs_of(self, frame: RigFrame) -> PosedImages:
        """The frame's depth is read only by the prior `files`."""
        with_depth = self.config.prior.kind == "files"
        if with_depth and all(view.depth is None for view in frame.views):
            raise InputError("the depth prior is `files`, but this frame has no depth")
        return PosedImages.from_frame(frame, self.config.height, self.config.width, with_depth)

    def infer(self, inputs: PosedImages) -> Reconstruction:
        """`forward` as it runs in use, from inputs on any device."""
        return self.run(self, inputs)

    @torch.no_grad()
    def run(self, forward: Callable[[Inputs], Outputs], inputs: Inputs, rare: bool = False) -> Outputs:
        """Call this model, or a static function around it, on a dataclass of tensors. A `rare` call gets no graph."""
        if not self._checked_training and not self.is_trained:
            logger.warning("This model is untrained: its output is plain geometry, not a reconstruction.")
        self._checked_training = True
        was_training, device = self.training, self.device
        if was_training:
            self.eval()
        try:
            if device.type == "cuda" and not rare and not self.config.prior.kind.endswith("_model"):
                return self._replay(forward, inputs, device)
            return forward(map_tensors(lambda values: values.to(device), inputs))
        finally:
            if was_training:
                self.train()

    def set_ambiguity(self, ambiguity: AmbiguityConfig) -> None:
        self.config = self.config.model_copy(update={"ambiguity": ambiguity})
        self._replay = GraphReplay(fuse_first=False)

    def warm_up(self, camera_count: int = 6) -> Reconstruction:
        """Pay the first frame's one-off costs now, on a blank frame."""
        return self.reconstruct(self.blank_frame(camera_count))

    def blank_frame(self, camera_count: int) -> RigFrame:
        height, width = self.config.height, self.config.width
        blank, K = np.zeros((height, width, 3), np.uint8), intrinsics_from_fov(1.2, height, width)
        poses = (camera_pose((0, 0, NOMINAL_HEIGHT_M), yaw=2 * np.pi * n / camera_count) for n in range(camera_count))
        no_depth = np.zeros((height, width), np.float32)
        views = (CameraView(str(n), PixelPicture(blank), K, pose, depth=no_depth) for n, pose in enumerate(poses))
        return RigFrame(tuple(views))

    def _apply(self, fn: Callable, recurse: bool = True) -> "FocusGS":
        # Moving the weights leaves a captured graph pointing at their old memory.
        self._replay = GraphReplay(self.config.fuse_kernels)
        return super()._apply(fn, recurse)
