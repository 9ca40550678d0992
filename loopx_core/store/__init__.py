"""Where state is kept: the Store protocol, SQLite, and the files of a project."""
