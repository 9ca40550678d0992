"""Builds a site with its drafts, and judges what comes out."""
