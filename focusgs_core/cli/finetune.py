"""focusgs finetune: your own drive in, a model adapted to it out."""

from focusgs_core.cli.train import TrainingFlags
from focusgs_core.training.finetuning import finetune


class Arguments(TrainingFlags):
    """Adapt a model to a drive with ego poses, for 10 minutes unless told otherwise, and keep it if it is better."""

    model: str = "onboard"
    """The model to adapt, by name or folder."""


def run(arguments: Arguments) -> None:
    out = arguments.out.expanduser()
    report = finetune(arguments.sources, arguments.model, out, arguments.recipe("finetune"))
    if report is None:
        return
    print(f"On {len(report.held_out)} held-out frames:  novel PSNR  input PSNR    loss")
    for label, scores in (("before", report.before), (f"after {report.steps} steps", report.after)):
        print(f"{label:<22}{scores.novel_psnr:>12.2f}{scores.input_psnr:>12.2f}{scores.loss:>8.4f}")
    print(f"The {report.kept} model is the better one. It is in {out / 'model'}")
