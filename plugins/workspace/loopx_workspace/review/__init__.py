"""What the review page is made of. Its routes are in `views/review.py`."""
