"""How `loopx` works inside a turn, where the store is out of reach.

The `caller` leaves its arguments in a folder of the turn. For each call the running LoopX starts
a `deputy`, which runs the command as that turn's agent, and borrows the store over a socket. The
deputy is confined like the agent, so a file that a command names is as safe as from the agent.

The caller uses only files and named pipes, since an agent's own sandbox may forbid sockets.
"""
