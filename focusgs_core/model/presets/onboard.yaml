# The default. One frozen backbone serves the depth prior and the encoder.
prior: {spread_far: true}
completion: {queries: 12000, blocks: 2, channels: 32, heads: 2, voxel_m: 0.4, behind_edges: true}
fill: {rows: 80, road: true}
