# The query budget.
extends: paper
completion: {queries: 10000}
