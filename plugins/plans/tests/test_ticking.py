"""Write-back changes the mark and no other character."""

import pytest
from loopx_plans.plan import Format
from loopx_plans.write_back import tick


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_only_the_boxes_of_finished_items_change(newline):
    lines = ["\ufeff- [{}] Café  ", "```", "- [ ] Café", "```", "- [ ] Café", "\t* [{}] **#2** 😀"]
    template = newline.join([*lines, "- [X] Old"])
    text, ticked = tick(template.format(" ", "~"), Format.CHECKLIST, {"cafe", "2", "old"})
    assert (text, ticked) == (template.format("X", "X"), ["cafe", "2"])


def test_a_repeated_id_ticks_only_the_item_that_was_imported():
    text, _ = tick("- [ ] T001 a\n- [ ] T001 b\n", Format.SPEC_KIT, {"T001"})
    assert text == "- [x] T001 a\n- [ ] T001 b\n"


def test_only_passes_changes_in_a_story():
    template = (
        '{"passes": false, "x": {"userStories": []},\r\n "userStories": [\r\n'
        '{"notes": "\\"passes\\": false \\u00e9 ]}", "n": 1.50, "sub": {"passes": false},'
        ' "passes" :%s, "id": "A", "title": "a"},'
        '{"id": "B", "title": "b", "passes": false}, {\n\t"id": 3,\n\t"title": "c"%s\n}]}'
    )
    text, ticked = tick(template % ("false", ""), Format.PRD, {"A", "3"})
    assert (text, ticked) == (template % ("true", ',\n\t"passes": true'), ["A", "3"])
