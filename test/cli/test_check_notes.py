import json

import pytest


@pytest.mark.parametrize(("height_m", "noted"), [(1.6, False), (1.25, True), (-0.3, True)])
def test_check_tells_when_the_vehicle_frame_is_not_taken_for_the_ground(focusgs, clip, height_m, noted):
    stored = json.loads((clip / "clip.json").read_text())
    for frame in stored["frames"]:
        for view in frame["views"]:
            view["camera_to_vehicle"][2][3] = height_m
    (clip / "clip.json").write_text(json.dumps(stored))
    outcome = focusgs("check", clip)
    assert outcome.code == 0 and ("ground_z_m" in outcome.out) == noted
