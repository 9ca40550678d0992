"""Kill LoopX again and again, in every path that changes something, and check what is left.

    python -m benchmarks.soak [--kills N] [--seed N] [--seconds N]

`owner` plays small projects from a goal to its merge. `chance` chooses when to kill each command,
`killer` runs and kills it, and `promises` says what must hold afterwards. The seed gives the steps
and the kills, but where a timed kill falls depends on the machine. It needs Linux.
"""
