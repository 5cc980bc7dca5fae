# The query budget.
extends: paper
completion: {queries: 120000}
