"""Novel views for real pictures that have none: warp one to a shifted pose, and ask for the original back."""

from dataclasses import replace

import torch

from focusgs_core.geometry import PosedImages, Sample
from focusgs_core.model import FocusGS
from focusgs_core.model.priors.anchor import anchored
from focusgs_core.render import render


@torch.no_grad()
def warped_pair(model: FocusGS, sample: Sample, reach_m: float) -> Sample:
    """One of the sample's pictures becomes the novel view. What the warp cannot show is masked in the input."""
    original = sample.inputs[torch.randint(len(sample.inputs), (1,))]
    measured_m = original.depth
    assert measured_m is not None
    scene = model(original, lambda prior: replace(prior, log_depth=anchored(prior.log_depth, measured_m)))
    shift = torch.eye(4)
    shift[:2, 3] = reach_m * (2 * torch.rand(2) - 1) * torch.tensor([1, 0.5])
    cameras = original.cameras.moved(shift)
    drawn = render(scene.gaussians, cameras)
    pixels = (255 * drawn.rgb.clamp(0, 1)).round().byte()
    return Sample(PosedImages(pixels, drawn.seen > 0.3, cameras), original, sample.name)
