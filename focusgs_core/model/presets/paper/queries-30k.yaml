# The query budget.
extends: paper
completion: {queries: 30000}
