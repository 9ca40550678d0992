"""The judge alone, for a change that LoopX did not run. It needs no goal, no agent and no store."""
