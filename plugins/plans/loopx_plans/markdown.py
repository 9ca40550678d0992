"""Which kind of plan a Markdown file is. If it could be two, the owner says which."""

from collections.abc import Callable

import attrs

from loopx_core import LoopXError

from .formats import checklist, kiro, numbered, sections, spec_kit
from .outline import Box, Outline, outline
from .plan import Format, Item, Plan, left_out

_READERS: dict[Format, Callable[[Outline], Plan]] = {
    Format.CHECKLIST: checklist.read,
    Format.SECTIONS: sections.read,
    Format.NUMBERED: numbered.read,
    Format.KIRO: kiro.read,
    Format.SPEC_KIT: spec_kit.read,
}
LOCATORS: dict[Format, Callable[[Outline], list[tuple[Item, Box]]]] = {
    Format.CHECKLIST: checklist.located,
    Format.SECTIONS: sections.located,
    Format.KIRO: kiro.located,
    Format.SPEC_KIT: spec_kit.located,
}
"""For each format that has checkboxes: its items, each with a box that ticks it."""


def read(text: str, format: Format | None) -> Plan:
    found = outline(text)
    format = format or _recognise(found)
    notes = left_out("items", [box.line for box in found.out_of_scope], "which are out of scope")
    if format is Format.NUMBERED:
        notes += left_out("checkboxes", [box.line for box in found.boxes], "which have no number")
        found = outline(text, numbered=True)
        notes += left_out("items", [b.line for b in found.out_of_scope], "which are out of scope")
    plan = _READERS[format](found)
    if not plan.items and found.out_of_scope:
        raise LoopXError("found nothing to import: all its items are out of scope.")
    return attrs.evolve(plan, notes=plan.notes + notes)


def _recognise(found: Outline) -> Format:
    if spec_kit.recognises(found):
        return Format.SPEC_KIT
    if sections.recognises(found):
        _require_no(sections.doubt(found), Format.SECTIONS, Format.CHECKLIST)
        return Format.SECTIONS
    if kiro.recognises(found):
        return Format.KIRO
    _require_no(kiro.doubt(found), Format.KIRO, Format.CHECKLIST)
    if all(box.section.is_commentary for box in found.boxes):
        listed = outline(found.text, numbered=True)
        boxed = {box.line for box in found.boxes + found.out_of_scope}
        if numbered.recognises(listed) and any(box.line not in boxed for box in listed.boxes):
            if found.boxes:
                heading = found.boxes[0].section.title[:40]
                doubt = f"it has a numbered list, and checkboxes only under {heading!r}"
                _require_no(doubt, Format.NUMBERED, Format.CHECKLIST)
            _require_no(numbered.doubt(listed), Format.NUMBERED)
            return Format.NUMBERED
    return Format.CHECKLIST


def _require_no(doubt: str, *formats: Format) -> None:
    if doubt:
        flags = " or ".join(f"--format {format}" for format in formats)
        advice = f"Say which, with {flags}."
        if len(formats) == 1:
            advice = f"Give the work checkboxes, or import every list with {flags}."
        raise LoopXError(f"this can be read in two ways: {doubt}.\n{advice}")
