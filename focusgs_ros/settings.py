"""The node's parameters."""

from typing import Literal

from pydantic import model_validator

from focusgs_core.cli.flags import ModelFlags
from focusgs_core.ingest.settings import CameraSettings, IngestSettings
from focusgs_core.ingest.topics import LIDAR_TOPIC
from focusgs_core.model import AmbiguityConfig
from focusgs_core.model.temporal import TemporalSettings
from focusgs_core.outputs.messages.settings import TopicSettings

# These can change at any time; the rest, only while the node is unconfigured.
LIVE = (*TopicSettings.model_fields, "ambiguity")
_PLAYER_PAUSE_S = 10.0  # a slow rate, or a source that is slow to read, is no dead camera


class NodeSettings(ModelFlags, TopicSettings, IngestSettings):
    model_changes: tuple[str, ...] = ()
    """Changes to the model's config, such as ground_z_m=-0.33; as `focusgs run --set`."""
    autostart: bool = True
    """Configure and activate at the start, with no lifecycle manager."""
    image_qos: Literal["auto", "reliable", "best_effort"] = "auto"
    """How images are subscribed to. auto: reliable if all of a topic's publishers are."""
    played: bool = False
    """Set by `bag:=` and `demo:=`: the player has applied the topics, frames and calibration that are set here."""
    ambiguity: AmbiguityConfig = AmbiguityConfig()
    """What is not given comes from the model."""
    temporal: TemporalSettings = TemporalSettings()

    @model_validator(mode="after")
    def _describe_listed_cameras(self) -> "NodeSettings":
        """So that their parameters are declared."""
        for name in self.cameras:
            self.camera.setdefault(name, CameraSettings())
        return self

    def for_the_player(self) -> "NodeSettings":
        """The player sends a rig under names of its own, so only what can be applied twice is kept."""
        rig = IngestSettings(cameras=self.cameras, camera_timeout_s=max(self.camera_timeout_s, _PLAYER_PAUSE_S))
        masks = {
            name: CameraSettings(mask=own.mask, ignore_bottom=own.ignore_bottom) for name, own in self.camera.items()
        }
        lidar_topic = LIDAR_TOPIC if self.lidar_topic or self.temporal.lidar else ""
        return self.model_copy(update=dict(rig) | {"camera": masks, "lidar_topic": lidar_topic})
