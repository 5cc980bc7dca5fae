"""focusgs setup: do once all that needs the network or a compiler."""

from focusgs_core.cli.flags import ModelFlags, parse_assignments
from focusgs_core.model import load_model
from focusgs_core.model.temporal import SceneTracker, TemporalSettings
from focusgs_core.render import warm_up


class Arguments(ModelFlags):
    """Fetch the backbone and compile the kernels. Afterwards this user needs no network on this machine."""

    set: tuple[str, ...] = ()
    """The changes to the model's config that will be used, such as another prior.model."""
    training: bool = False
    """Also prepare for eval, train and finetune: fetch VGG16 for LPIPS (550 MB). Needs the extra `train`."""


def run(arguments: Arguments) -> None:
    print(f"Loading the model {arguments.model} ...", flush=True)
    model = load_model(arguments.model, arguments.device, parse_assignments(arguments.set))
    if arguments.training:
        from focusgs_core.training.lpips import Lpips

        Lpips()
    print(f"Compiling the kernels for {model.device} ...", flush=True)
    SceneTracker(model, TemporalSettings()).warm_up()
    warm_up(model.device, backward=arguments.training)
    print("Ready for use with no network.")
