from plugins.coding_agents.tests.programs import real_agent, scripted_model  # noqa: F401
