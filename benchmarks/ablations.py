"""Score models that differ in their completion, on unseen generated streets and on clips. Prints a Markdown table.

Usage: python benchmarks/ablations.py MODEL... [--clips CLIP:FRAME:REACH ...]
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor

import focusgs_core as fgs
from focusgs_core.geometry import Sample
from focusgs_core.training.disocclusion import disoccluded
from focusgs_core.training.losses import masked_mean
from focusgs_core.training.samples import SampleSettings, open_samples

SIZE = (224, 400)


def decibels(errors: list[Tensor]) -> str:
    return f"{-10 * torch.stack(errors).log10().mean():.2f}"


def row(model: torch.nn.Module, streets: list[Sample], clips: list[Sample]) -> list[str]:
    def error_of(sample: Sample) -> Tensor:
        drawn = fgs.render(model.infer(sample.inputs).gaussians, sample.novel.cameras)
        return (drawn.rgb - sample.novel.rgb).square().mean(-1)

    hidden, whole = [], []
    for sample in streets:
        error = error_of(sample)
        hidden.append(masked_mean(error, disoccluded(sample.inputs, sample.novel)))
        whole += map(masked_mean, error, sample.novel.valid)
    real = [list(map(masked_mean, error_of(sample), sample.novel.valid)) for sample in clips]
    return [decibels(errors) for errors in (hidden, whole, *real)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--clips", nargs="*", default=[])
    arguments = parser.parse_args()
    streets = list(open_samples(["street"], *SIZE, "val"))
    clips, names = [], []
    for clip, frame, reach in (text.rsplit(":", 2) for text in arguments.clips):
        clips.append(open_samples([clip], *SIZE, "all", SampleSettings(reach_m=float(reach)))[int(frame)])
        names.append(Path(clip).name)
    print("| Novel-view PSNR | Streets, disoccluded | Streets |", *(f"{name} |" for name in names))
    print("|---" * (3 + len(names)) + "|")
    for name in arguments.models:
        print("|", " | ".join([Path(name).name, *row(fgs.load_model(name, "cpu"), streets, clips)]), "|", flush=True)


if __name__ == "__main__":
    main()
