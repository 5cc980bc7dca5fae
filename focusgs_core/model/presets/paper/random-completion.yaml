# Row (c): the same budget of queries, spread evenly through the scene's box.
extends: paper
completion: {placement: random}
