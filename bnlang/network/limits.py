"""The stated limits. Each is checked by arithmetic before anything is allocated."""

VARIABLES = 10**6
LOOP_TURNS = 10**7
STATES = 2**16
PARENTS = 60  # a table has an axis for each, and NumPy has 64
TABLE_CELLS = 2**24
MODEL_CELLS = 2**27
ANSWER_CELLS = 2**20
NESTING = 100
FILE_BYTES = 2**31
PLAN_MEMORY = 4 * 2**30
