"""Images are tagged with the sweep that they were made in, so every output can be checked against the truth."""

from itertools import accumulate, cycle, islice

import numpy as np
import pytest

from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.ingest.synchronizer import MAX_QUEUED_IMAGES, Synchronizer

MS = 1_000_000
START = 1_533_151_603_000 * MS
NUSCENES = {"FL": 0, "F": 7.6, "FR": 15.5, "BR": 23.0, "B": 32.7, "BL": 42.6}
TOGETHER = dict.fromkeys("abcde", 0)
BOTH_MODES = pytest.mark.parametrize("keep_order", [True, False], ids=["offline", "live"])


def images(offsets=NUSCENES, gaps=(100, 100, 50), count=30, start=START, first=0):
    """(arrival, camera, stamp, sweep), by stamp."""
    times = accumulate(islice(cycle(gaps), count - 1), initial=0)
    shots = [(start + round((t + o) * MS), name, first + k) for k, t in enumerate(times) for name, o in offsets.items()]
    return [(stamp, name, stamp, sweep) for stamp, name, sweep in sorted(shots)]


def play(stream, keep_order, cameras=None):
    """The synchronizer, and each output as (index of the image that let it out, {camera: sweep})."""
    sync, out = Synchronizer(IngestSettings(), keep_order), []
    sync.expect(cameras or {name for _, name, _, _ in stream})
    for index, (arrival, name, stamp, sweep) in enumerate(stream):
        sync.add(name, stamp, sweep, arrival)
        out += [(index, one.items) for one in sync.pop()]
    return sync, out + [(len(stream), one.items) for one in sync.pop("end")]


def whole(out, size):
    assert [items for _, items in out if len(set(items.values())) > 1] == [], "sweeps were mixed"
    return [next(iter(items.values())) for _, items in out if len(items) == size]


def complete_in(stream, size):
    return [k for k, n in enumerate(np.bincount([sweep for *_, sweep in stream])) if n == size]


def disturbed(stream, rng, loss, jitter_ms, delay_ms):
    latency = {name: rng.uniform(0, delay_ms) for name in sorted({name for _, name, _, _ in stream})}
    return sorted(
        (
            stamp + round((latency[name] + rng.uniform(0, delay_ms)) * MS),
            name,
            stamp + round(rng.uniform(-jitter_ms, jitter_ms) * MS),
            sweep,
        )
        for _, name, stamp, sweep in stream[rng.integers(6) :]
        if rng.random() >= loss
    )


RIGS = {
    "nuscenes": (NUSCENES, (100, 100, 50), 0.7),
    "nuscenes, short gap first": (NUSCENES, (50, 100, 100), 0.7),
    "key frames": (NUSCENES, (500, 450, 550, 1000, 400), 0.7),
    "even 10 Hz": (NUSCENES, (100,), 2),
    "three of nuscenes": ({"FL": 0, "BR": 23.0, "BL": 42.6}, (100, 50, 100), 0.7),
    "triggered together": (TOGETHER, (33.3,), 0),
    "stamped by software": (TOGETHER, (100,), 8),
}
SEEDS = 12


@pytest.mark.parametrize("rig", RIGS)
def test_under_loss_delay_and_reordering_no_set_is_mixed_and_no_whole_sweep_is_lost(rig):
    offsets, gaps, jitter_ms = RIGS[rig]
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        stream = disturbed(
            images(offsets, gaps, 45), rng, rng.choice([0, 0.05, 0.2]), jitter_ms, rng.choice([0, 30, 120])
        )
        assert whole(play(stream, keep_order=True)[1], len(offsets)) == complete_in(stream, len(offsets)), seed

        # Live, a sweep may be overtaken by a later one. It is then counted.
        sync, out = play(stream, keep_order=False)
        found = whole(out, len(offsets))
        assert found == sorted(found), seed
        assert len(set(complete_in(stream, len(offsets))) - set(found)) <= sync.dropped["overtaken"], seed


@BOTH_MODES
@pytest.mark.parametrize("gaps", [(100, 100, 50), (100, 50, 100), (50, 100, 100)])
def test_any_start_and_any_one_loss(gaps, keep_order):
    for skipped in range(6):
        for lost in range(0, 20, 1 if skipped in (0, 3) else 6):
            stream = images(gaps=gaps, count=8)[skipped:]
            del stream[lost]
            assert whole(play(stream, keep_order)[1], 6) == complete_in(stream, 6), (skipped, lost)


@BOTH_MODES
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("gap_ms", [50, 500, 86_400_000])
def test_very_short_recordings(count, gap_ms, keep_order):
    by_name = sorted(images(gaps=(gap_ms,), count=count), key=lambda image: (image[3], image[1]))
    assert whole(play(by_name, keep_order)[1], 6) == list(range(count))


def test_live_a_set_leaves_with_its_last_image_even_behind_an_incomplete_one():
    stream = [image for image in images() if image[1:4:2] != ("FL", 11)]
    for index, items in play(stream, keep_order=False)[1][2:]:
        assert stream[index][1:4:2] == ("BL", items["BL"])


@BOTH_MODES
@pytest.mark.parametrize("count", [1, 4, 40])
def test_loops_give_every_sweep_of_every_pass(count, keep_order):
    stream = [(at + k * 5000 * MS, *rest) for k in range(3) for at, *rest in images(count=count, first=k * count)]
    sync, out = play(stream, keep_order)
    assert whole(out, 6) == list(range(3 * count))
    assert sync.timeline.jumps == 2


@BOTH_MODES
@pytest.mark.parametrize("jump_s", [-3600, -20, 20, 10**7])
def test_a_jump_in_time_loses_nothing_though_one_camera_lags(jump_s, keep_order):
    after = [
        (at + (2600 - jump_s * 1000) * MS, *rest) for at, *rest in images(start=START + jump_s * 1000 * MS, first=30)
    ]
    stream = sorted((at + (name == "B") * 30 * MS, name, *rest) for at, name, *rest in images() + after)
    assert whole(play(stream, keep_order)[1], 6) == list(range(60))


@BOTH_MODES
@pytest.mark.parametrize("name", ["FL", "FR", "BL"])
@pytest.mark.parametrize("silent", [range(25, 85), range(60)], ids=["dies", "starts late"])
def test_the_rest_go_on_without_a_camera_and_take_it_back(name, silent, keep_order):
    out = play([image for image in images(count=110) if image[1] != name or image[3] not in silent], keep_order)[1]
    assert set(whole(out, 6)) >= set(range(110)) - set(silent) - {silent.stop}
    assert set(whole(out, 5)) >= set(silent[:-1])
    assert len(out) >= 109


@BOTH_MODES
def test_repeated_messages_change_nothing(keep_order):
    assert whole(play([image for image in images() for _ in range(2)], keep_order)[1], 6) == list(range(30))


@BOTH_MODES
def test_a_frozen_driver_counts_as_dead(keep_order):
    frozen = images()[10 * 6 + 1][2]
    stream = [
        (at, name, frozen, 10) if name == "F" and k > 10 else (at, name, t, k) for at, name, t, k in images(count=50)
    ]
    sync, out = play(stream, keep_order)
    assert sync.is_dead("F")
    assert (whole(out, 6), whole(out, 5)) == (list(range(11)), list(range(11, 50)))


@BOTH_MODES
@pytest.mark.parametrize("error_s", [-37, 37])
def test_a_wrong_clock_costs_only_its_camera_and_no_memory(error_s, keep_order):
    stream = [(at, name, stamp + (name == "B") * error_s * 1000 * MS, k) for at, name, stamp, k in images(count=100)]
    sync, out = play(stream, keep_order)
    assert whole(out, 5) == list(range(100))
    assert max(index for index, items in out if items.get("F") == 50) < 6 * (50 + MAX_QUEUED_IMAGES)
    assert sync.lead_s("B") == pytest.approx(error_s, abs=0.1)


@BOTH_MODES
@pytest.mark.parametrize("error_s", [-(10**6), 10**6])
def test_one_wild_stamp_costs_a_sweep_or_two(error_s, keep_order):
    stream = [(at, n, t + ((n, k) == ("FR", 20)) * error_s * 1000 * MS, k) for at, n, t, k in images(count=50)]
    assert len(whole(play(stream, keep_order)[1], 6)) >= 48


def test_free_running_cameras_stay_close_as_they_drift():
    rates = {"a": 100, "b": 100.3, "c": 99.8}
    shots = sorted(
        (round((7 * i + k * gap) * MS), name) for i, (name, gap) in enumerate(rates.items()) for k in range(500)
    )
    out = play([(START + t, name, START + t, t) for t, name in shots], keep_order=False)[1]
    sets = [list(items.values()) for _, items in out if len(items) == 3]
    assert len(sets) > 480
    assert max(np.ptp(sets, axis=1)) < 100 * MS


@BOTH_MODES
@pytest.mark.parametrize("rig", ["even 10 Hz", "triggered together", "stamped by software"])
def test_every_sweep_is_counted_even_if_none_of_it_comes(rig, keep_order):
    offsets, gaps, jitter_ms = RIGS[rig]
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        stalls = [range(start, start + rng.integers(1, 12)) for start in (30, 55)]
        lost = {sweep for stall in stalls for sweep in stall}
        kept = [image for image in images(offsets, gaps, 80) if image[3] not in lost]
        kept = [image for image in kept if image[3] < 20 or image[3] == 79 or rng.random() > 0.05]
        shaken = [(at, name, stamp + round(rng.uniform(-1, 1) * jitter_ms * MS), k) for at, name, stamp, k in kept]
        sync, out = play(shaken, keep_order)
        assert (sync.missed, len(out) + sync.dropped.total()) == (len(lost), 80 - len(lost)), seed


@BOTH_MODES
def test_an_uneven_rate_and_a_loop_miss_nothing(keep_order):
    again = [(arrival + 3000 * MS, *rest) for arrival, *rest in images()]
    assert play(images() + again, keep_order)[0].missed == 0


@BOTH_MODES
def test_a_slow_rig_and_a_camera_with_a_wrong_clock_miss_nothing(keep_order):
    assert play(images(TOGETHER, (2000,)), keep_order)[0].missed == 0
    stream = [(at, name, stamp + 8000 * MS * (name == "a"), k) for at, name, stamp, k in images(TOGETHER, (100,), 70)]
    assert play(stream, keep_order)[0].missed == 0
