"""The functions and types that a file defines, by tree-sitter."""

from functools import cache
from importlib import import_module
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

# Each grammar's package and the function that loads it, with the endings of its files.
_GRAMMARS = {
    ("python", "language"): "py pyi",
    ("javascript", "language"): "js jsx mjs cjs",
    ("typescript", "language_typescript"): "ts mts cts",
    ("typescript", "language_tsx"): "tsx",
    ("go", "language"): "go",
    ("rust", "language"): "rs",
    ("java", "language"): "java",
    ("c", "language"): "c",
    ("cpp", "language"): "h cc cpp cxx hh hpp hxx",
    ("ruby", "language"): "rb rake",
    ("php", "language_php"): "php",
    ("c_sharp", "language"): "cs",
}
_BY_ENDING = {ending: key for key, endings in _GRAMMARS.items() for ending in endings.split()}
_FUNCTIONS = (
    "function_definition",
    "function_declaration",
    "function_expression",
    "function_item",
    "arrow_function",
    "method",
    "method_definition",
    "method_declaration",
    "singleton_method",
    "constructor_declaration",
    "macro_definition",
)
_TYPES = (
    "class",
    "class_definition",
    "class_declaration",
    "interface_declaration",
    "enum_declaration",
    "trait_declaration",
    "type_spec",
    "struct_item",
    "enum_item",
    "trait_item",
)
_WINDOW = 60


class Definition(NamedTuple):
    """Lines count from 1, and `last` is included. A stretch of lines may have no `name`."""

    name: str
    first: int
    last: int
    is_type: bool = False


def definitions(path: str, text: str) -> list[Definition]:
    """What a file defines, in order. One with no functions to be found is cut into stretches."""
    grammar = _BY_ENDING.get(path.rpartition(".")[2].lower())
    found = _parse(*_load(*grammar), text) if grammar else []
    if any(not each.is_type for each in found):
        return found
    lines = text.count("\n") + 1
    starts = range(1, lines + 1, _WINDOW)
    return found + [Definition("", start, min(start + _WINDOW - 1, lines)) for start in starts]


@cache
def _load(package: str, function: str) -> tuple[Language, Query]:
    language = Language(getattr(import_module(f"tree_sitter_{package}"), function)())
    kinds = [kind for kind in (*_FUNCTIONS, *_TYPES) if language.id_for_node_kind(kind, True)]
    return language, Query(language, f"[{' '.join(f'({kind})' for kind in kinds)}] @definition")


def _parse(language: Language, query: Query, text: str) -> list[Definition]:
    tree = Parser(language).parse(text.encode(errors="replace"))
    nodes = QueryCursor(query).captures(tree.root_node).get("definition", [])
    found = (
        Definition(_name(node), node.start_point[0] + 1, node.end_point[0] + 1, node.type in _TYPES)
        for node in nodes
    )
    return sorted((each for each in found if each.name), key=lambda each: each.first)


def _name(node: Node) -> str:
    """Its own name, the one deep in a C declarator, or that of what it is assigned to."""
    named = node.child_by_field_name("name")
    while not named and (inner := node.child_by_field_name("declarator")):
        node = inner
        named = None if inner.child_by_field_name("declarator") else inner
    if not named and node.parent and node.type in ("function_expression", "arrow_function"):
        fields = (node.parent.child_by_field_name(field) for field in ("name", "left", "key"))
        named = next(filter(None, fields), None)
    written = (named.text or b"").decode(errors="replace") if named else ""
    return written.replace("::", ".").rpartition(".")[2][:100]
