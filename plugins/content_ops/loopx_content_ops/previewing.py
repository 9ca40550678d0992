"""A page as its readers will see it: from the built site, or else as plain Markdown."""

from functools import partial

from .building import packing
from .examining import Case, Examiner
from .parcels import Parcel
from .schemas import ContentItem
from .site import Site

_PLAIN = "Plain Markdown, without the site's theme"


def preview_of(examiner: Examiner, case: Case) -> str:
    """One HTML file, which runs no script and loads nothing."""
    if cause := examiner.no_build:
        remarks = [f"{_PLAIN}: {cause}."]
    else:
        with examiner.trial([case]) as trial:
            result = trial.results[case.id]
            remarks = [str(problem) for problem in examiner.sift(result.problems, case).kept]
            if trial.after and result.new:
                return packing.from_output(trial.after, result.new, trial.marker.pattern, remarks)
        remarks.append(f"{_PLAIN}.")
    parcel = case.parcel
    item = ContentItem.from_markdown(parcel.text, origin=parcel.path)
    return packing.from_source(item, parcel.path, partial(_file, examiner.site, parcel), remarks)


def _file(site: Site | None, parcel: Parcel, path: str) -> bytes | None:
    key = site.key(path[1:]) if site and path.startswith("/") else path
    if key in parcel.files:
        return parcel.files[key]
    found = site.find(path) if site else None
    return site.tree.read(found) if site and found else None
