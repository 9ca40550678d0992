"""Where work is kept and done: snapshots, workdirs, the goal's branch, and merging."""
