"""What each site generator expects of a page. `api.Habits` is what they have in common."""

from ..generators import Generator
from ..site import Site
from .api import Habits
from .hugo import Hugo
from .javascript import Astro, Docusaurus
from .jekyll import Jekyll
from .mkdocs import MkDocs

_KNOWN = {
    Generator.HUGO: Hugo,
    Generator.JEKYLL: Jekyll,
    Generator.MKDOCS: MkDocs,
    Generator.DOCUSAURUS: Docusaurus,
    Generator.ASTRO: Astro,
}


def habits_of(site: Site) -> Habits:
    return _KNOWN.get(site.generator, Habits)(site)
