# Sent after all other messages of a frame.

std_msgs/Header header    # as on the clouds
string[] cameras          # those used, in the order of the base Gaussians
string[] missing_cameras  # known, but not in this frame

uint32 base_gaussians
uint32 completion_gaussians
uint32 fill_gaussians
uint32 memory_gaussians

# Empty and zero in a bag written offline, so that it is the same each time.
string[] stages
float32[] stage_ms
float32 latency_ms  # from the arrival of the set's last image until this message

# Image sets since the node was configured, this one included.
uint64 processed
uint64 dropped  # overtaken by a newer set
uint64 failed
