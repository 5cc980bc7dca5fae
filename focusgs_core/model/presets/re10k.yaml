# RealEstate10K: two overlapping views, no ground, and lengths in the poses' own unit.
extends: paper
height: 256
width: 256
ground_z_m: none
# A street prior knows nothing of rooms, so this one is trained with the rest.
prior: {starts_from: null, frozen: false, network: {backbone_size: [252, 252]}}
head: {one_owner: false}
completion: {thickness_abs_m: 0.05, voxel_m: 0.05}
