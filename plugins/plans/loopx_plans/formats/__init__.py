"""One reader per plan format. Each turns text into a `Plan`, and judges nothing."""
