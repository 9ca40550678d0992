"""LoopX in Lark and Feishu. It is used through settings and commands, and exports nothing."""
