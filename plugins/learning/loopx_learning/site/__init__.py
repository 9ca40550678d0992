"""The web server for invited learners. It has their pages, and none of the workspace's."""
