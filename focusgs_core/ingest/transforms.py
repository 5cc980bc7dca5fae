"""A TF buffer whose state can be kept: an image holds on to the tree as it was when the image came."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.geometry.poses import Pose, invert_pose
from focusgs_core.ingest.messages import SECOND, Placement, pose_from

MAX_FRAMES = 1024
MAX_SAMPLES = 4096  # of each moving frame
JUMP_BACK_NS = 2 * SECOND  # converters write transforms up to a key frame out of order
_LONGEST_GAP_NS = 2 * SECOND  # that is interpolated across
_REACH_NS = 6 * SECOND // 10  # of extrapolation

# sure: only what later messages will not change. rigid: also a link that has stopped changing. guess: also extrapolate.
Effort = Literal["sure", "rigid", "guess"]


@dataclass(eq=False)
class Link:
    """The pose of one frame in its parent, over time."""

    parent: str
    static: bool
    stamps: list[int] = field(default_factory=list)
    placements: list[Placement] = field(default_factory=list)

    def insert(self, stamp_ns: int, placement: Placement) -> None:
        index = bisect_left(self.stamps, stamp_ns)
        end = index + (self.stamps[index : index + 1] == [stamp_ns])
        self.stamps[index:end], self.placements[index:end] = [stamp_ns], [placement]
        del self.stamps[:-MAX_SAMPLES], self.placements[:-MAX_SAMPLES]

    def at(self, stamp_ns: int, effort: Effort) -> Pose | None:
        stamps, placements = self.stamps, self.placements
        after = 0 if self.static else bisect_left(stamps, stamp_ns)
        if self.static or stamps[after : after + 1] == [stamp_ns]:
            return pose_from(placements[after])
        if self._joined(after - 1, after):
            return self._blend(after - 1, after, stamp_ns)
        near = min({max(after - 1, 0), min(after, len(stamps) - 1)}, key=lambda index: abs(stamps[index] - stamp_ns))
        far = near + 1 if near == after else near - 1
        unchanging = 0 <= far < len(stamps) and placements[far] == placements[near]
        if effort == "rigid" and unchanging:
            return pose_from(placements[near])
        if abs(stamps[near] - stamp_ns) > _REACH_NS:
            return pose_from(placements[near]) if effort == "guess" and (unchanging or len(stamps) == 1) else None
        # Nothing earlier is going to come for a stamp that lies before the samples.
        if self._joined(near, far) and (effort == "guess" or near == after):
            return self._blend(near, far, stamp_ns)
        return pose_from(placements[near]) if effort == "guess" else None

    def _joined(self, a: int, b: int) -> bool:
        stamps = self.stamps
        return min(a, b) >= 0 and max(a, b) < len(stamps) and abs(stamps[a] - stamps[b]) <= _LONGEST_GAP_NS

    def _blend(self, a: int, b: int, stamp_ns: int) -> Pose:
        """Constant speed and rate of turn, between two samples or beyond them."""
        if self.placements[a] == self.placements[b]:
            return pose_from(self.placements[a])
        share = (stamp_ns - self.stamps[a]) / (self.stamps[b] - self.stamps[a])
        start, end = np.array(self.placements[a]), np.array(self.placements[b])
        p, q = start[3:] / np.linalg.norm(start[3:]), end[3:] / np.linalg.norm(end[3:])
        q *= np.copysign(1, p @ q)
        angle = np.arccos(min(p @ q, 1.0)) / np.pi
        turn = (1 - share) * np.sinc((1 - share) * angle) * p + share * np.sinc(share * angle) * q
        return pose_from(np.concatenate([start[:3] + share * (end[:3] - start[:3]), turn]))


@dataclass(frozen=True, eq=False)
class Tree:
    """Samples are added in place. A new frame, a changed static link or a jump back in time gives a new Tree."""

    links: dict[str, Link] = field(default_factory=dict)  # by child

    def with_sample(self, parent: str, child: str, stamp_ns: int, placement: Placement, static: bool) -> "Tree":
        link = self.links.get(child)
        if link is not None and (link.parent, link.static) == (parent, static):
            if static and link.placements == [placement]:
                return self
            if not static and stamp_ns >= link.stamps[-1] - JUMP_BACK_NS:
                link.insert(stamp_ns, placement)
                return self
        if link is not None and link.static and not static and (link.parent, link.placements) == (parent, [placement]):
            return self  # some publishers repeat static links on /tf
        if not parent or not child or child in self.ancestry(parent):
            raise InputError(f"the transform from {parent!r} to {child!r} is ignored: TF must be a tree")
        if link is None and len(self.links) >= MAX_FRAMES:
            raise InputError(f"TF has over {MAX_FRAMES} frames; further ones are ignored")
        return Tree({**self.links, child: Link(parent, static, [stamp_ns], [placement])})

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on to the root."""
        frames = [frame]
        while frames[-1] in self.links:
            frames.append(self.links[frames[-1]].parent)
        return frames

    def lookup(self, target: str, source: str, stamp_ns: int, effort: Effort = "sure") -> Pose | None:
        """source_to_target, or None if that cannot be told."""
        up, down = self.ancestry(source), self.ancestry(target)
        if up[-1] != down[-1]:
            return None
        halves = []
        for frames, others in ((up, down), (down, up)):
            pose = np.eye(4)
            for frame in frames:
                if frame in others:
                    break
                if (step := self.links[frame].at(stamp_ns, effort)) is None:
                    return None
                pose = step @ pose
            halves.append(pose)
        return invert_pose(halves[1]) @ halves[0]
