"""What a CUDA graph needs of the model, checked without a GPU; and the GPU against the CPU where there is one."""

from dataclasses import replace

import pytest
import torch
from network.rigs import same_gaussians, stirred_model, textured_inputs

from focusgs_core import devices
from focusgs_core.errors import InputError
from focusgs_core.geometry import PosedImages
from focusgs_core.geometry.poses import make_pose, rotation_from_rpy
from focusgs_core.model import AmbiguityConfig, load_model
from focusgs_core.render import render
from focusgs_core.sources import open_source


def test_the_model_traces_as_one_graph_with_static_shapes(monkeypatch):
    monkeypatch.setattr(devices, "_CPU_HAS_BFLOAT16", False)  # the CPU's own kernels, which no trace has, are float32
    model, inputs, graphs = stirred_model(), textured_inputs(), []

    def keep(graph, example_inputs):
        graphs.append(graph)
        return graph.forward

    eager = model.infer(inputs)
    with torch.no_grad():
        traced = torch.compile(model, backend=keep, fullgraph=True, dynamic=False)(inputs)
    torch.testing.assert_close(vars(traced.gaussians), vars(eager.gaussians), atol=1e-4, rtol=1e-4)
    assert len(graphs) == 1
    results = [node.meta.get("example_value") for node in graphs[0].graph.nodes]
    assert all(type(side) is int for each in results if isinstance(each, torch.Tensor) for side in each.shape)


@pytest.mark.parametrize("placement", ["gradient_mask", "learned_mask", "random"])
def test_no_tensor_is_made_on_another_device_or_read_by_the_host(placement):
    # A meta tensor has no values to read, and does not mix with a CPU tensor.
    model = stirred_model({"completion": {"placement": placement}}).to("meta")
    assert model(textured_inputs().to("meta")).gaussians.means.is_meta


def test_an_absent_gpu_is_an_error():
    with pytest.raises(InputError, match="cuda:63 was asked for"):
        load_model("onboard", "cuda:63")


@pytest.mark.gpu
def test_graph_replay_equals_eager_as_cameras_and_calibration_change():
    model = load_model("onboard", "cuda")
    inputs = PosedImages.from_frame(open_source("street")[0], 224, 400)
    tilt = make_pose(rotation_from_rpy(0, 0.02, 0), (0.1, 0, 0.1))
    recalibrated = replace(inputs, cameras=replace(inputs.cameras.moved(tilt), K=inputs.cameras.resized(230, 410).K))
    cases = [inputs, recalibrated, inputs[[0, 1, 3, 4, 5]], inputs[[0, 1, 2, 3, 4]], inputs]
    replayed = [model.infer(case) for case in cases]
    with torch.no_grad():
        for case, scene in zip(cases, replayed, strict=True):
            assert same_gaussians(scene.gaussians, model(case.to("cuda")).gaussians)
    model.set_ambiguity(AmbiguityConfig(threshold=1e9))
    assert not model.infer(inputs).ambiguity.any()


@pytest.mark.gpu
def test_gpu_and_cpu_score_alike_on_real_frames(real_data):
    frames = open_source(real_data / "test" / "ddad")
    motion = torch.linalg.solve(*(torch.tensor(frames[index].vehicle_to_world) for index in (2, 3)))
    truth = PosedImages.from_frame(frames[3], 224, 400)
    psnr = []
    for device in ("cpu", "cuda"):
        scene = load_model("onboard", device).reconstruct(frames[2])
        error = (render(scene.gaussians, truth.cameras.moved(motion).to(device)).rgb.cpu() - truth.rgb).square()
        psnr.append(
            torch.stack([-10 * each[valid].mean().log10() for each, valid in zip(error, truth.valid, strict=True)])
        )
    assert (psnr[0] - psnr[1]).abs().max() < 0.1
