"""focusgs setup: do once all that needs the network or a compiler."""

from focusgs_core.cli.flags import ModelFlags
from focusgs_core.model import load_model
from focusgs_core.render import warm_up


class Arguments(ModelFlags):
    """Fetch the backbone and compile the kernels. Afterwards this user needs no network on this machine."""


def run(arguments: Arguments) -> None:
    print(f"Loading the model {arguments.model} ...", flush=True)
    model = load_model(arguments.model, arguments.device)
    print(f"Compiling the kernels for {model.device} ...", flush=True)
    model.warm_up()
    warm_up(model.device)
    print("Ready for use with no network.")
