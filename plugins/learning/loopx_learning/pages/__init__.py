"""The workspace's pages. They are all the owner's: a viewer sees nothing of a learner's."""

from . import canvas, library, practice, rooms  # noqa: F401  Each adds its routes.
from .frame import pages as pages
