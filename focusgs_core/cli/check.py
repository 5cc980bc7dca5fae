"""focusgs check: is this rig, its calibration and its timing usable?"""

from itertools import islice
from operator import length_hint
from pathlib import Path

import tyro
from pydantic import PositiveInt

from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.outputs.images import write_image
from focusgs_core.outputs.rig_check import report
from focusgs_core.outputs.rig_check.body_masks import MASK_FOLDER, BodyMasks
from focusgs_core.outputs.rig_check.overlaps import Overlap, find_overlaps
from focusgs_core.outputs.rig_check.survey import Survey, survey
from focusgs_core.progress import with_progress
from focusgs_core.settings import Settings
from focusgs_core.sources import open_source, source_kind
from focusgs_core.sources.bag import BagSource
from focusgs_core.sources.kinds import SourceKind

_FILES = ("rig.png", "overlaps.jpg", "calibration.yaml")
_WORST_AGREEMENT_DEG = 1.5


class Arguments(Settings):
    """Print each camera's place, view and timing, and say what is wrong. Exits with 2 if the source is not usable."""

    source: tyro.conf.Positional[str]
    """A bag, a nuScenes root, a clip folder, a RealEstate10K folder, or street[:SEED]."""
    out: Path | None = None
    """A folder for rig.png, overlaps.jpg, calibration.yaml and proposed masks of the vehicle's body."""
    config: Path | None = None
    """A YAML file of ingest settings, or the node's parameter file."""
    max_frames: PositiveInt = 2000
    """Look at no more frames than this."""
    overwrite: bool = False
    """Replace the files of an earlier check."""


def run(arguments: Arguments) -> None:
    out = arguments.out
    if (
        out
        and not arguments.overwrite
        and (taken := [name for name in (*_FILES, MASK_FOLDER) if (out / name).exists()])
    ):
        raise InputError(f"{out / taken[0]} exists; choose another folder, or pass --overwrite")
    settings = IngestSettings.from_file(arguments.config) if arguments.config else None
    is_bag = source_kind(arguments.source) is SourceKind.BAG
    # A bag's warnings are printed once, at the end.
    bag = BagSource(Path(arguments.source).expanduser(), settings, warn=lambda _: None) if is_bag else None
    source = bag or open_source(arguments.source, settings)
    total = min(length_hint(source), arguments.max_frames)
    bodies = BodyMasks()
    found = survey(with_progress(bodies.watch(islice(source, arguments.max_frames)), "Reading", total))
    found.notes += bodies.notes(out)
    sets = found.frames + (_add_bag_findings(found, bag) if bag else 0)
    overlaps = list(find_overlaps(found.sample)) if found.sample else []
    for overlap in overlaps:
        if (overlap.error_deg or 0) > _WORST_AGREEMENT_DEG:
            found.faults.append(
                f"the pictures of {' and '.join(overlap.names)} disagree with their calibration by "
                f"{overlap.error_deg:.1f} degrees; check both cameras' mounts, K and clocks"
            )

    print(f"{arguments.source}: {found.frames} frames, {len(found.cameras)} cameras")
    if found.cameras:
        lost = {camera.view.name: sets - camera.images for camera in found.cameras}
        print("", *report.camera_table(found.cameras, lost), "", *report.coverage_strips(found.cameras), sep="\n")
        print("", *report.overlap_lines(overlaps), sep="\n")
        if out:
            bodies.write(out)
            _write_files(out, found, overlaps)
    print("", *(f"Note: {note}" for note in found.notes), *(f"Fault: {fault}" for fault in found.faults), sep="\n")
    if found.faults:
        raise InputError(f"{arguments.source} is not usable as it is: {found.faults[0]}")
    print("The source is usable.")


def _add_bag_findings(found: Survey, bag: BagSource) -> int:
    """Returns how many sets were dropped."""
    status = bag.status()
    unused = [camera for camera in status.cameras if not camera.used]
    faults = [camera.problem or f"camera {camera.name} is in no frame" for camera in unused]
    if not status.frames and faults:
        found.faults.clear()  # the bag's own summary would only repeat them
    found.faults += faults
    found.notes += [*bag.damage, *(text for text in status.problems if not any(text in fault for fault in faults))]
    for camera in status.cameras:
        if camera.used and (camera.rejected or camera.late):
            found.notes.append(
                f"camera {camera.name}: {camera.rejected} images unreadable, {camera.late} late or repeated"
            )
    found.notes += [f"{count} sets were dropped as {cause}" for cause, count in status.dropped.items()]
    if status.time_jumps:
        found.notes.append(f"the stamps jump back {status.time_jumps} times")
    return sum(status.dropped.values())


def _write_files(out: Path, found: Survey, overlaps: list[Overlap]) -> None:
    plan, pairs, calibration = (out / name for name in _FILES)
    with atomic(plan) as partial:
        write_image(partial, report.draw_plan(found.cameras))
    with atomic(calibration) as partial:
        partial.write_text(report.calibration_yaml(found.cameras), encoding="utf-8")
    if overlaps:
        with atomic(pairs) as partial:
            write_image(partial, report.draw_overlaps(overlaps))
    print(f"\nThe drawings and calibration.yaml are in {out}")
