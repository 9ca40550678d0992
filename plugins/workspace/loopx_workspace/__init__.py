"""The workspace's public API: what a plugin needs to add pages, and to open them."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Access", "Pages", "Upload", "Visit", "markdown", "serve", "templates_of"]

# Each loads on first use, so that listing the commands does not import a web server.
_MODULES = {
    "Access": "tokens",
    "Pages": "pages",
    "Upload": "visit",
    "Visit": "visit",
    "markdown": "markup",
    "serve": "launch",
    "templates_of": "templating",
}

if TYPE_CHECKING:
    from loopx_workspace.launch import serve
    from loopx_workspace.markup import markdown
    from loopx_workspace.pages import Pages
    from loopx_workspace.templating import templates_of
    from loopx_workspace.tokens import Access
    from loopx_workspace.visit import Upload, Visit
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
