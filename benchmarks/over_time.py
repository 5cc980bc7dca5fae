"""What the frames before and LiDAR bring, each against the same model without them. Prints one line a figure.

Usage: python benchmarks/over_time.py DATA [ROW...]
DATA holds test/ddad, test/nuscenes-0103, test/nuscenes-0061 and train/kitti_raw/2011_09_26_drive_0009 as clip folders.
"""

import argparse
import resource
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import torch
import torch.nn.functional as F

import focusgs_core as fgs
from focusgs_core.geometry import PosedImages
from focusgs_core.geometry.poses import invert_pose, make_pose
from focusgs_core.model.temporal.body import BodyFinder
from focusgs_core.sources.drops import soiled
from focusgs_core.sources.street import StreetSource, random_rig
from focusgs_core.sources.street.drawing.visibility import TRIANGLE_BITS, cast
from focusgs_core.sources.street.layout.things import holds
from focusgs_core.sources.street.rigs import Bonnet
from focusgs_core.sources.street.scene import photograph
from focusgs_core.training.metrics import depth_ratios

SIZE = (224, 400)
KITTI = "train/kitti_raw/2011_09_26_drive_0009"
KITTI_AT_10_HZ = slice(4, 24)
figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))


def note(name, variant, value):
    if np.isfinite(float(value)):
        figures[name][variant].append(float(value))


def read(path, part=slice(None)):
    return [frame.decoded(*SIZE) for frame in list(fgs.open_source(path, with_depth=True))[part]]


def follow(model, frames, **settings):
    return map(fgs.SceneTracker(model, fgs.TemporalSettings(**settings)).reconstruct, frames)


def draw(scene, frame, target):
    motion = invert_pose(frame.vehicle_to_world) @ target.vehicle_to_world
    return fgs.render(scene.gaussians, target.cameras(*SIZE).moved(motion))


def psnr(scene, frame, target):
    real = PosedImages.from_frame(target, *SIZE)
    error = (draw(scene, frame, target).rgb.clamp(0, 1) - real.rgb).square().mean(-1)
    return (-10 * ((error * real.valid).sum((1, 2)) / real.valid.sum((1, 2))).log10()).mean()


def abs_rel(scene, truths):
    for depth, valid, truth in zip(scene.depth, scene.valid, truths, strict=True):
        yield (depth_ratios(depth, torch.tensor(truth), valid)[0] - 1).abs().mean()


def flicker(name, variant, pair, frames, target, still):
    a, b = (draw(scene, frame, target) for scene, frame in zip(pair, frames, strict=True))
    change = (a.rgb.clamp(0, 1) - b.rgb.clamp(0, 1))[still]
    note(f"{name}: flicker, mean change of colour in %", variant, 100 * change.abs().mean())
    note(f"{name}: flicker, mean squared change of colour x 1000", variant, 1000 * change.square().mean())
    change = (a.depth.clamp(0.1, 80) / b.depth.clamp(0.1, 80)).log().abs()[still]
    note(f"{name}: flicker, median change of depth in %", variant, 100 * change.median())


def real(model, data):
    """With two frames before each input, and the frames within reach after it as novel views."""
    clips = {"DDAD": ("test/ddad", [2], 2), "nuScenes": ("test/nuscenes-0103", [1], 1)}
    clips["KITTI"] = (KITTI, range(6, 22, 3), 2)
    for name, (path, inputs, later) in clips.items():
        frames = read(data / path)
        for index in inputs:
            frame, before = frames[index], frames[index - 1]
            alone = [model.reconstruct(before), model.reconstruct(frame)]
            together = list(follow(model, frames[max(index - 2, 0) : index + 1]))[-2:]
            for variant, pair in (("alone", alone), ("over time", together)):
                for target in frames[index + 1 : index + 1 + later]:
                    note(f"{name}: novel PSNR", variant, psnr(pair[1], frame, target))
                note(f"{name}: input PSNR", variant, psnr(pair[1], frame, frame))
                note(f"{name}: AbsRel", variant, np.mean([*abs_rel(pair[1], (view.depth for view in frame.views))]))
                flicker(name, variant, pair, (before, frame), before, pair[0].valid)


def streets(model, _, count=6, length=12, rate_hz=10):
    """Views one lane to the side, on streets where that lane is free."""
    for seed in range(100, 200):
        source = StreetSource(seed, length, SIZE, rate_hz=rate_hz)
        street, times = source.street, [(length - 2) / rate_hz, (length - 1) / rate_hz]
        shift = make_pose(np.eye(3), (0, -3.5 * np.sign(street.lane_t), 0))
        there = street.vehicle_to_world(times[1]) @ shift
        poses = [there @ camera.camera_to_vehicle for camera in source.rig]
        if holds(street.things(times[1])[1:], np.array(poses)[:, :3, 3], 1.5).any():
            continue
        frames, world = [frame.decoded(*SIZE) for frame in source], street.world(times[1])
        shots = [photograph(world, *pair, *SIZE).pixels for pair in zip(source.rig, poses, strict=True)]
        views = [
            fgs.CameraView.from_array(v.name, shot, v.K, v.camera_to_vehicle)
            for v, shot in zip(frames[0].views, shots, strict=True)
        ]
        lane = fgs.RigFrame(tuple(views), vehicle_to_world=there)
        traffic = F.max_pool2d(_traffic(street, times[1], lane).float(), 17, 1, 8) > 0
        still = ~(_traffic(street, times[0], frames[-2]) | _traffic(street, times[1], frames[-2]))
        alone, together = list(map(model.reconstruct, frames[-2:])), list(follow(model, frames))[-2:]
        for variant, pair in (("alone", alone), ("over time", together)):
            note("streets: lane-shifted PSNR", variant, psnr(pair[1], frames[-1], lane))
            error = draw(pair[1], frames[-1], lane).rgb.clamp(0, 1) - PosedImages.from_frame(lane, *SIZE).rgb
            note("streets: the same around moving vehicles", variant, -10 * error[traffic].square().mean().log10())
            flicker("streets", variant, pair, frames[-2:], frames[-2], still)
            note("streets: share of clean pixels masked, in %", "over time", 100 * together[1].soiled.float().mean())
        if not (count := count - 1):
            return


def _traffic(street, time_s, frame):
    things = street.things(time_s)
    # The sky has the index -1.
    moves = np.append((things["to_world"] != street.things(time_s + 1)["to_world"]).any((1, 2)), False)
    projections = (v.K @ invert_pose(frame.vehicle_to_world @ v.camera_to_vehicle)[:3] for v in frame.views)
    ids = np.stack([cast(things, street.triangles, projection, *SIZE).ids for projection in projections])
    return torch.from_numpy(moves[ids >> TRIANGLE_BITS])


def drops(model, data):
    """Four simulated drops a lens. DDAD's five frames are too few, so they are driven back and forth."""
    ddad = [replace(frame, stamp_ns=None) for frame in read(data / "test/ddad")]
    drives = {"KITTI": (read(data / KITTI, KITTI_AT_10_HZ), (11, 14, 17), range(5, 11))}
    drives["DDAD"] = ([ddad[index] for index in (0, 1, 2, 3, 4, 3, 2, 1, 0, 1, 2, 3, 4)], (10,), (5, 6))
    for name, (frames, inputs, seeds) in drives.items():
        for seed in (None, *seeds):
            shown = [frame if seed is None else soiled(frame, seed)[0] for frame in frames[: inputs[-1] + 1]]
            for soiling in (False, True):
                variant = f"{'clean' if seed is None else 'drops'}, soiling {'on' if soiling else 'off'}"
                for index, scene in enumerate(follow(model, shown, soiling=soiling)):
                    for step in (0, 1, 2) if index in inputs else ():
                        kind = "novel" if step else "input"
                        note(f"{name} drops: {kind} PSNR", variant, psnr(scene, frames[index], frames[index + step]))


def masks(*_):
    for seed in range(100, 104):
        rng, finder = Random(seed), BodyFinder()
        bonnets = (
            Bonnet(rng.uniform(0.05, 0.27), rng.random(), rng.uniform(0.15, 1), (rng.random(),) * 3) for _ in range(4)
        )
        rig = [replace(camera, bonnet=next(bonnets, None)) for camera in random_rig(rng, 6)]
        for frame in StreetSource(seed, 24, SIZE, rig):
            finder.add(frame)
        for view, mask in zip(frame.views, finder.masks().values(), strict=True):
            if view.mask is None:
                note("masks: share masked where no body is, in %", "proposed", 100 * (~mask).mean())
            else:
                note("masks: IoU", "proposed", (~mask & ~view.mask).sum() / (~mask | ~view.mask).sum())


def lidar(model, data):
    """The clips' depth, as points. Bands of elevation, about a beam wide, are in turn given and withheld."""
    clips = {"DDAD": ("test/ddad", slice(2, 3), 0.5), "KITTI": (KITTI, slice(4, 24, 4), 0.42)}
    clips |= {
        "nuScenes 0103": ("test/nuscenes-0103", slice(1, 2), 1.33),
        "nuScenes 0061": ("test/nuscenes-0061", slice(1), 1.33),
    }
    for name, (path, part, beam_deg) in clips.items():
        for frame in read(data / path, part):
            given, withheld = [], []
            sensor = frame.cameras(*SIZE).position.mean(0) + torch.tensor([-0.27, 0, 0.3 if beam_deg > 1 else 0.08])
            for index, view in enumerate(frame.views):
                depth = torch.tensor(view.depth)
                points = frame.cameras(*depth.shape)[index].unproject(depth[None])[0].permute(1, 2, 0)
                elevation_deg = F.normalize(points - sensor, dim=-1)[..., 2].asin().rad2deg()
                is_given = (elevation_deg / beam_deg).round() % 2 == 0
                given.append(points[is_given & (depth > 0)].numpy())
                withheld.append((depth * ~is_given).numpy())
            anchored = next(follow(model, [replace(frame, lidar=np.concatenate(given))], lidar=True))
            for variant, scene in (("cameras", model.reconstruct(frame)), ("with LiDAR", anchored)):
                note(f"{name}: AbsRel on withheld beams", variant, np.mean([*abs_rel(scene, withheld)]))


def cost(model, _):
    frames = [frame.decoded(*SIZE) for frame in StreetSource(100, 20, SIZE, rate_hz=10)]
    points = np.random.default_rng(0).uniform((-40, -40, 0), (40, 40, 3), (60_000, 3)).astype(np.float32)
    plain, full = fgs.SceneTracker(model), fgs.SceneTracker(model, fgs.TemporalSettings(lidar=True))
    for index, frame in enumerate(frames):
        cases = {"alone": (model, frame), "over time": (plain, frame)}
        cases["with drops and LiDAR too"] = full, replace(soiled(frame)[0], lidar=points)
        for variant, (maker, shown) in cases.items():
            started = time.process_time()
            maker.reconstruct(shown)
            if index >= 10:
                note("CPU time of a frame in ms", variant, 1000 * (time.process_time() - started))


def endurance(model, _):
    """One camera, driven back and forth."""
    source = StreetSource(100, 11, SIZE, rate_hz=10)
    frames = [replace(frame, views=frame.views[:1], stamp_ns=None).decoded(*SIZE) for frame in source]
    for index, _ in enumerate(follow(model, (frames[abs(index % 20 - 10)] for index in range(1000))), 1):
        if index in (20, 1000):
            note("peak resident MB", f"after {index} frames", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def main():
    rows = {row.__name__: row for row in (endurance, real, streets, drops, masks, lidar, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", default=list(rows), help=", ".join(rows))
    parser.add_argument("--model", default="onboard")
    arguments = parser.parse_args()
    model = fgs.load_model(arguments.model, "cpu")
    for row in arguments.rows:
        figures.clear()
        rows[row](model, arguments.data)
        for name, variants in figures.items():
            print(f"{name}:", "; ".join(f"{variant} {np.mean(v):.3f}" for variant, v in variants.items()), flush=True)


if __name__ == "__main__":
    main()
