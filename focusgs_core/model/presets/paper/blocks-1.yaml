# The number of completion blocks.
extends: paper
completion: {blocks: 1}
