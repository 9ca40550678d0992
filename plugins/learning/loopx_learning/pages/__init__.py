"""The pages. The workspace serves them to the owner, and `site` to invited learners."""

from . import account, canvas, classroom, library, practice, rooms  # noqa: F401  Each adds routes.
from .frame import ROUTES as ROUTES, pages as pages
