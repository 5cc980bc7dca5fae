# Completion on another base model: our counterpart of the row MVSplat + FocusGS.
extends: re10k
base: plane_sweep
plane_sweep: {planes: 128, near: 1.0, far: 100.0, channels: 128}
