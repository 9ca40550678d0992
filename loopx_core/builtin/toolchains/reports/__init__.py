"""Getting runners to report their tests, and reading the formats that several of them share."""
