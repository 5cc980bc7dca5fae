"""One camera's way through the kernels, forward and backward."""

import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.render.cpu.blending import BLOCK_COUNT, STATE_ROWS, blend
from focusgs_core.render.cpu.blending_backward import blend_backward
from focusgs_core.render.cpu.layout import TILE_PX, Cloud, Images, View
from focusgs_core.render.cpu.projection import project
from focusgs_core.render.cpu.projection_backward import project_backward
from focusgs_core.render.cpu.tiles import MOST_DIGIT_BITS, Share, count_entries, sort_entries, write_entries
from focusgs_core.simd.lanes import LANE_COUNT
from focusgs_core.simd.memory import empty_rows
from focusgs_core.simd.threads import Team

MAX_ENTRIES = 2**28  # 2 GB of lists
_FEWEST_GAUSSIANS_A_JOB = 4096


class ViewPass:
    """Jobs take a run of Gaussians or a share of the tiles; how many there are never changes a result."""

    def __init__(self, cloud: Cloud, seen: np.ndarray, view: View, team: Team, job_count: int) -> None:
        """Project the cloud and list each tile's footprints."""
        self.view = view
        size = len(seen)
        runs = max(1, min(job_count, size // _FEWEST_GAUSSIANS_A_JOB))
        self.starts = [size * run // runs // LANE_COUNT * LANE_COUNT for run in range(runs)] + [size]
        self.footprints = empty_rows(size)
        self.words = self.footprints.view(np.uint32)
        self.visible = np.empty(-(-size // LANE_COUNT), np.uint16)
        counts = np.zeros((runs, -(-view.height // TILE_PX), -(-view.width // TILE_PX)), np.int64)
        ends = [0] * runs

        def project_run(run: int) -> None:
            ends[run] = project(cloud, seen, view, *self.starts[run : run + 2], self.footprints, self.visible)
            count_entries(self.footprints, self.starts[run], ends[run], counts[run])

        team.share(project_run, range(runs))
        self.first_slots = [0, *counts.sum((1, 2)).cumsum().tolist()]
        if self.first_slots[-1] > MAX_ENTRIES:
            raise InputError(
                f"these Gaussians cover the {view.width}x{view.height} view too many times over to be drawn "
                f"({self.first_slots[-1]:,} overlaps with tiles; the limit is {MAX_ENTRIES:,}); are scales in metres?"
            )
        self.bounds = np.append(0, counts.sum(0).cumsum())
        self.entries = np.empty(self.first_slots[-1], np.int64)
        places = self.bounds[:-1].reshape(counts.shape[1:]) + counts.cumsum(0) - counts

        def list_run(run: int) -> None:
            start, slot = self.starts[run], self.first_slots[run]
            write_entries(self.footprints, self.words, start, ends[run], slot, places[run], self.entries)

        team.share(list_run, range(runs))

    def draw(self, images: Images, depth_limit_m: float, team: Team) -> None:
        self.depth_limit = np.float32(depth_limit_m)
        longest = np.diff(self.bounds).max()

        def draw_tiles(job: int) -> None:
            tiles, counts = self._share(job, team), np.empty(2**MOST_DIGIT_BITS, np.uint32)
            sort_entries(self.entries, self.bounds, tiles, np.empty(longest, np.int64), counts)
            state = empty_rows(BLOCK_COUNT * STATE_ROWS)
            blend(self.footprints, self.entries, self.bounds, tiles, state, self.depth_limit, images)

        team.share(draw_tiles, range(team.job_count))

    def backward(
        self, cloud: Cloud, images: Images, image_grads: Images, grads: Cloud, slots: np.ndarray, team: Team
    ) -> None:
        """Add this view's share to `grads`. `slots` has a row for each entry."""

        def replay_tiles(job: int) -> None:
            lists = self.footprints, self.words, self.entries, self.bounds
            state = empty_rows(BLOCK_COUNT * STATE_ROWS)
            blend_backward(*lists, self._share(job, team), state, self.depth_limit, images, image_grads, slots)

        def gather_run(run: int) -> None:
            projected = *self.starts[run : run + 2], self.footprints, self.visible
            project_backward(cloud, self.view, *projected, slots, self.first_slots[run], empty_rows(LANE_COUNT), grads)

        team.share(replay_tiles, range(team.job_count))
        team.share(gather_run, range(len(self.starts) - 1))

    def _share(self, job: int, team: Team) -> Share:
        return job, len(self.bounds) - 1, team.job_count
