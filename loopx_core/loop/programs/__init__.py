"""Starting programs: agents, checks, verifiers and set-up all run through here."""
