"""Is this rig, its calibration and its timing usable? The work behind `focusgs check`."""
