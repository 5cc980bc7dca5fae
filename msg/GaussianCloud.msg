# 3D Gaussians in 31 bytes each, in the order of ~/gaussians. Each array holds Gaussian 0's values, then Gaussian 1's.
# focusgs_core.outputs.messages.packed.unpack decodes it.

uint8 SOURCE_BASE = 0        # seen by a camera
uint8 SOURCE_COMPLETION = 1  # guessed where depth is ambiguous
uint8 SOURCE_FILL = 2        # guessed backdrop behind holes
uint8 SOURCE_MEMORY = 3      # seen in an earlier frame

std_msgs/Header header
float32[] means    # x y z in metres
uint16[] scales    # three standard deviations in metres, as IEEE 754 half floats
int16[] rotations  # quaternion w x y z, times 32767
uint8[] colors     # red green blue
uint8[] opacities  # times 255
uint8[] sources    # SOURCE_*
