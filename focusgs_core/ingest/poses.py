"""Where the cameras sit on the vehicle and where the vehicle is, from TF and Odometry."""

from dataclasses import dataclass, field, replace

from focusgs_core.errors import InputError
from focusgs_core.geometry.poses import Pose
from focusgs_core.ingest.messages import Message, frame_name, placement_of, stamp_of
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.ingest.transforms import Effort, Tree

_USUAL_WORLDS = ("odom", "map", "world")  # odom first: it is smooth, and map may jump within a sweep
_ODOMETRY_BODY = " odometry"  # no TF frame has this name, whatever the messages call theirs


@dataclass(frozen=True, eq=False)
class Poses:
    """Like Tree, a value that an image can keep while later messages give new ones."""

    settings: IngestSettings
    tf: Tree = field(default_factory=Tree)
    odometry: Tree = field(default_factory=Tree)
    odometry_child: str = ""

    @property
    def base_frame(self) -> str:
        return frame_name(self.settings.base_frame)

    @property
    def world_frame(self) -> str:
        """Empty while nothing tells the vehicle's motion."""
        link = self.odometry.links.get(_ODOMETRY_BODY)
        return self._tf_world() or (link.parent if link else "")

    def with_transforms(self, message: Message, static: bool, arrival_ns: int) -> tuple["Poses", str]:
        """Also returns what was wrong with any transform that had to be left out."""
        tree, fault = self.tf, ""
        for item in message.transforms:
            parent, child = frame_name(item.header.frame_id), frame_name(item.child_frame_id)
            try:
                placement = placement_of(item.transform.translation, item.transform.rotation, f"TF's pose of {child}")
                tree = tree.with_sample(parent, child, stamp_of(item) or arrival_ns, placement, static)
            except InputError as error:
                fault = str(error)
        return self if tree is self.tf else replace(self, tf=tree), fault

    def with_odometry(self, message: Message, arrival_ns: int) -> "Poses":
        placement = placement_of(message.pose.pose.position, message.pose.pose.orientation, "an Odometry message")
        world, child = frame_name(message.header.frame_id) or "odom", frame_name(message.child_frame_id)
        tree = self.odometry.with_sample(world, _ODOMETRY_BODY, stamp_of(message) or arrival_ns, placement, False)
        return self if tree is self.odometry else replace(self, odometry=tree, odometry_child=child)

    def mount(self, frame: str, stamp_ns: int, guess: bool) -> Pose | None:
        """frame_to_vehicle."""
        return self.tf.lookup(self.base_frame, frame, stamp_ns, "guess" if guess else "rigid") if frame else None

    def vehicle_to_world(self, stamp_ns: int, guess: bool) -> Pose | None:
        effort: Effort = "guess" if guess else "sure"
        if world := self._tf_world():
            return self.tf.lookup(world, self.base_frame, stamp_ns, effort)
        if not self.odometry.links:
            return None
        child_to_world = self.odometry.links[_ODOMETRY_BODY].at(stamp_ns, effort)
        vehicle_to_child = self.tf.lookup(self.odometry_child or self.base_frame, self.base_frame, stamp_ns, "rigid")
        return None if child_to_world is None or vehicle_to_child is None else child_to_world @ vehicle_to_child

    def motion_stamps(self) -> list[int]:
        """The newest stamp of each link that carries the vehicle; it tells whether their sender is alive."""
        above = self.tf.ancestry(self.base_frame)
        world = self._tf_world()
        carrying = above[: above.index(world)] if world in above else above[:-1]
        links = [self.tf.links[frame] for frame in carrying] if world else self.odometry.links.values()
        return [link.stamps[-1] for link in links if not link.static]

    def _tf_world(self) -> str:
        if self.settings.odometry_topic:
            return ""
        above = self.tf.ancestry(self.base_frame)
        if wanted := frame_name(self.settings.world_frame):
            return wanted if self.tf.ancestry(wanted)[-1] == above[-1] else ""
        moving = [index for index, frame in enumerate(above[:-1]) if not self.tf.links[frame].static]
        # Neither a frame that is bolted to the vehicle nor its shadow on the ground is a world.
        fixed = [frame for frame in above[moving[0] + 1 :] if "footprint" not in frame] if moving else []
        usual = (frame for name in _USUAL_WORLDS for frame in fixed if frame.rpartition("/")[2] == name)
        return next(usual, fixed[-1] if fixed else "")
