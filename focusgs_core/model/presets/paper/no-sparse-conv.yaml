# Without self-context aggregation.
extends: paper
completion: {sparse_conv: false}
