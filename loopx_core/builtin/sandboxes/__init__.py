"""The sandboxes that are on by default. LoopX takes the first that works on the machine."""
