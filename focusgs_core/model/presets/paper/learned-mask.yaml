# A network, not the depth gradient, says where to complete.
extends: paper
completion: {placement: learned_mask}
