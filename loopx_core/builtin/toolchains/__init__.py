"""One toolchain for each ecosystem."""
