# For tests and dry runs: every part, very small, with nothing to download.
height: 56
width: 96
prior:
  network: {backbone: null, backbone_size: [56, 98], widths: [16, 16, 16], attention_blocks: 1}
encoder: {widths: [16, 16], attention_blocks: 1}
head: {depth_freedom: 1.0}
ambiguity: {dilation_px: 3}
completion: {queries: 512, blocks: 1, channels: 16, heads: 2, voxel_m: 1.0, behind_edges: true}
fill: {rows: 40, road: true}
