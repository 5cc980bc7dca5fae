"""Messages to RigFrame: decoding, calibration, transforms and camera synchronization."""
