"""What goes out on the node's topics."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from focusgs_core.outputs.views import DEFAULT_VIEWS, ViewSettings
from focusgs_core.settings import Settings, merged

MAX_VIEWS = 32
MAX_RENDERED_PIXELS = 4096 * 4096  # of all views together, and of one call to the render service

ViewName = Annotated[str, Field(pattern=r"^[A-Za-z](_?[A-Za-z0-9])*$", max_length=64)]  # it becomes part of a topic


class FollowingView(ViewSettings):
    """A view whose xyz and rpy may count from something that moves, with x forward and z up, not from the vehicle."""

    frame: str = ""
    """A TF frame to follow, with x forward and z up. Empty: the vehicle."""
    pose_topic: str = Field("", pattern=r"^$|^(~?/)?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*$", max_length=200)
    """A PoseStamped topic to follow instead. Its newest pose counts; an empty frame_id is the vehicle's."""

    @model_validator(mode="after")
    def _follows_one_thing(self) -> "FollowingView":
        if self.frame and self.pose_topic:
            raise ValueError("a view follows a frame or a pose_topic, not both")
        return self

    @property
    def follows(self) -> bool:
        return bool(self.frame or self.pose_topic)


class TopicSettings(Settings):
    views: tuple[ViewName, ...] = Field(tuple(DEFAULT_VIEWS), max_length=MAX_VIEWS)
    """The novel views to offer."""
    view: dict[ViewName, FollowingView] = Field(default_factory=dict)
    """Settings of single views, by name."""
    match_exposure: bool = False
    """Even out the cameras' exposure in the views and in ~/render. The clouds keep each camera's own."""
    cloud_frame: Literal["vehicle", "world"] = "vehicle"
    """The frame of the clouds: vehicle (base_frame) or world (world_frame)."""
    preview_points: int = Field(100_000, ge=1)
    """The most points in ~/preview."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in_views(cls, values: Any) -> Any:
        """Changing one setting of `chase` leaves its others as they were."""
        listed = values.get("views", tuple(DEFAULT_VIEWS))
        names = [name for name in listed if isinstance(name, str)] if isinstance(listed, list | tuple) else []
        defaults = {name: DEFAULT_VIEWS[name].model_dump() if name in DEFAULT_VIEWS else {} for name in names}
        return merged({"view": defaults}, values)

    @model_validator(mode="after")
    def _fits(self) -> "TopicSettings":
        if sum(view.width * view.height for view in self.offered_views.values()) > MAX_RENDERED_PIXELS:
            raise ValueError(f"all views together may have at most {MAX_RENDERED_PIXELS} pixels")
        return self

    @property
    def offered_views(self) -> dict[str, FollowingView]:
        return {name: self.view[name] for name in self.views}
