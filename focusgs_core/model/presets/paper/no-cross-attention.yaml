# Without cross-view aggregation.
extends: paper
completion: {cross_attention: false}
