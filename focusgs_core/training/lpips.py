"""LPIPS with VGG16 (Zhang et al., 2018), equal to the `lpips` package's but with no need for torchvision."""

from importlib.util import find_spec
from pathlib import Path

import torch
from jaxtyping import Float
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from focusgs_core.errors import InputError
from focusgs_core.model.backbones import standardize
from focusgs_core.model.backbones.hub import pretrained_file

VGG_HUB_NAME = "timm/vgg16.tv_in1k"  # torchvision's ImageNet weights
_STAGES = (2, 2, 3, 3, 3)  # convolutions between poolings
_MIN_SIZE = 2 ** (len(_STAGES) - 1)

Pictures = Float[Tensor, "camera height width 3"]


class Lpips(nn.Module):
    """Frozen. Its weights stay out of state_dict(), and so out of training checkpoints."""

    def __init__(self, vgg: str | Path = VGG_HUB_NAME) -> None:
        """`vgg` is a name on the hub, or a folder with that model's model.safetensors."""
        super().__init__()
        self.stages = nn.ModuleList(map(_Stage, _read_vgg(vgg), _read_channel_weights()))

    def forward(self, a: Pictures, b: Pictures) -> Float[Tensor, " camera"]:
        """The distance between RGB pictures in 0..1."""
        return torch.stack([distance.mean((1, 2)) for distance in self.maps(a, b)]).sum(0)

    def maps(self, a: Pictures, b: Pictures) -> list[Float[Tensor, "camera rows columns"]]:
        """Where the pictures differ, at five scales. The distance is the sum of the maps' means."""
        if min(a.shape[1:3]) < _MIN_SIZE:
            raise InputError(f"LPIPS needs pictures of at least {_MIN_SIZE}x{_MIN_SIZE} pixels")
        # The two go through apart, so that nothing is kept for the backward pass of a real picture.
        features = [standardize(picture.permute(0, 3, 1, 2)) for picture in (a, b)]
        maps = []
        for number, stage in enumerate(self.stages):
            assert isinstance(stage, _Stage)
            features = [stage(nn.functional.max_pool2d(each, 2) if number else each) for each in features]
            maps.append(stage.distance(*features))
        return maps


class _Convolution(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.register_buffer("weight", weight.contiguous(memory_format=torch.channels_last), persistent=False)
        self.register_buffer("bias", bias, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.conv2d(features, self.weight, self.bias, padding=1).relu_()


class _Stage(nn.Sequential):
    channel_weights: Tensor

    def __init__(self, convolutions: list[_Convolution], channel_weights: Tensor) -> None:
        super().__init__(*convolutions)
        self.register_buffer("channel_weights", channel_weights, persistent=False)

    def distance(self, a: Tensor, b: Tensor) -> Float[Tensor, "camera rows columns"]:
        with torch.autocast(a.device.type, enabled=False):
            return (_unit_length(a) - _unit_length(b)).square() @ self.channel_weights


def _unit_length(
    features: Float[Tensor, "camera channel rows columns"],
) -> Float[Tensor, "camera rows columns channel"]:
    features = features.permute(0, 2, 3, 1).float()
    # Unlike sqrt(sum of squares), vector_norm has a finite gradient where all channels are zero.
    return features / (torch.linalg.vector_norm(features, dim=-1, keepdim=True) + 1e-10)


def _read_vgg(vgg: str | Path) -> list[list[_Convolution]]:
    try:
        path = pretrained_file(str(vgg), "model.safetensors")
    except InputError as error:
        raise InputError(
            f"LPIPS needs VGG16, but {vgg} is no folder with a model.safetensors and could not be fetched from the"
            f" hub; run `focusgs setup --training` once with a network, or name a folder with that of {VGG_HUB_NAME}"
        ) from error
    stages, layer = [], 0
    try:
        with safe_open(path, "pt") as file:
            for count in _STAGES:
                # Layers are numbered with a ReLU after each convolution and a pooling after each stage.
                names = [f"features.{layer + 2 * number}" for number in range(count)]
                stages.append(
                    [_Convolution(*(file.get_tensor(f"{n}.{p}").float() for p in ("weight", "bias"))) for n in names]
                )
                layer += 2 * count + 1
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} does not hold VGG16's weights: {error}") from error
    return stages


def _read_channel_weights() -> list[Tensor]:
    """The published linear layers. torchmetrics ships the same file as `lpips`; it is not imported, which is slow."""
    package = find_spec("torchmetrics")
    if package is None or package.origin is None:
        raise InputError("LPIPS needs torchmetrics; in the FocusGS checkout, run: pip install '.[train]'")
    path = Path(package.origin).parent / "functional" / "image" / "lpips_models" / "vgg.pth"
    layers = torch.load(path, map_location="cpu", weights_only=True)
    return [layers[f"lin{number}.model.1.weight"].flatten() for number in range(len(_STAGES))]
