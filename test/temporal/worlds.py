"""Generated drives, and a model whose prior is their true depth, spoiled in a known way."""

from functools import cache

import numpy as np
import torch

from focusgs_core.geometry import PosedImages
from focusgs_core.model import build_model, load_config
from focusgs_core.model.priors.prior import Prior
from focusgs_core.sources.street import StreetSource, standard_rig

SIZE = (112, 200)


@cache
def drive(seed=4, length=5, cameras=(0, 1, 4), size=SIZE):
    rig = [standard_rig()[index] for index in cameras]
    return tuple(frame.decoded(*size) for frame in StreetSource(seed, length, size, rig, rate_hz=10))


def true_depth(frame):
    return torch.from_numpy(np.stack([view.depth for view in frame.views]))


class KnownPrior(torch.nn.Module):
    """It finds a picture's depth by the most alike of the pictures that it knows."""

    def __init__(self, frames, spoil):
        super().__init__()
        self.views, self.spoil = [view for frame in frames for view in frame.views], spoil
        self.pictures = torch.from_numpy(np.stack([view.image[::8, ::8] for view in self.views])).flatten(1).float()

    def forward(self, rgb, inputs, ground):
        nearest = torch.cdist(inputs.pixels[:, ::8, ::8].flatten(1).float(), self.pictures).argmin(1)
        depth = torch.from_numpy(np.stack([self.views[index].depth for index in nearest]))
        features = torch.zeros(len(depth), self.channels, depth.shape[1] // 4, depth.shape[2] // 4)
        return Prior(self.spoil(depth.clamp(0.5, 200).log()), depth.isinf(), features)


def model_knowing(frames, spoil=lambda log_depth: log_depth):
    height, width = frames[0].views[0].picture.size
    model = build_model(load_config("tiny", {"height": height, "width": width, "completion": {"queries": 0}}))
    model.base.prior = KnownPrior(frames, spoil)
    model.base.prior.channels = model.base.encoder.read_features.in_channels
    return model.eval()


def depth_error(scene, frame):
    truth = true_depth(frame)
    return float((scene.depth / truth)[truth < 60].log().abs().median())


def rgb(frame):
    return PosedImages.from_frame(frame, *frame.views[0].picture.size).rgb
