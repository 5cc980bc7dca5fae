"""The paper's image backbone: a ResNet-50 under a feature pyramid."""

from jaxtyping import Float
from torch import Tensor, nn

from focusgs_core.model.backbones import standardize
from focusgs_core.model.backbones.hub import pretrained_folder
from focusgs_core.model.layers import resize


class ResNetPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        from transformers import ResNetConfig, ResNetModel

        super().__init__()
        self.backbone = ResNetModel(ResNetConfig()).eval()
        self.lateral = nn.ModuleList(nn.Conv2d(width, channels, 1) for width in self.backbone.config.hidden_sizes)

    def load_pretrained(self, name_or_folder: str) -> None:
        pretrained = type(self.backbone).from_pretrained(pretrained_folder(name_or_folder))
        self.backbone.load_state_dict(pretrained.state_dict())

    def train(self, mode: bool = True) -> "ResNetPyramid":
        super().train(mode)
        # One rig frame is too small a batch for batch norm's statistics.
        self.backbone.eval()
        return self

    def forward(self, rgb: Float[Tensor, "camera 3 height width"]) -> Float[Tensor, "camera channel rows columns"]:
        maps, levels = self.backbone.embedder(standardize(rgb)), []
        for stage, lateral in zip(self.backbone.encoder.stages, self.lateral, strict=True):
            maps = stage(maps)
            levels.append(lateral(maps))
        merged = levels.pop()
        for level in reversed(levels):
            merged = level + resize(merged, level.shape[-2:])
        return merged
