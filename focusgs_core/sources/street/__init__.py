"""Generated streets, with exact depth and poses: the demo, and training data without end."""

from focusgs_core.sources.street.rigs import RigCamera, random_rig, standard_rig
from focusgs_core.sources.street.samples import street_sample
from focusgs_core.sources.street.source import StreetSource

__all__ = ["RigCamera", "StreetSource", "random_rig", "standard_rig", "street_sample"]
