"""Each view shows the numbers that the test works out from the same random samples."""

import random
import re
from typing import NamedTuple

import pytest

from support.flame_page import Tree, is_share, number
from support.harness import wait_until
from support.pprof_build import Builder

NAMES = ["parse", "render", "Lock", "unlock", "operator()"]


class Sample(NamedTuple):
    stack: tuple
    calls: int
    events: int
    process: str
    zones: list


def random_samples():
    """With recursion, an empty stack, and a label that is missing, single or repeated."""
    rng = random.Random(4)
    for index in range(14):
        stack = ("main", *rng.choices(NAMES, k=rng.randint(0, 3))) if index else ()
        zones = rng.choice([[], ["east"], ["west"], ["east", "west"]])
        yield Sample(stack, rng.randint(1, 50), rng.randint(300, 900), rng.choice("abc"), zones)
    yield Sample(("main", "parse", "render", "parse", "Lock"), 7, 800, "a", ["east"])


SAMPLES = list(random_samples())
WHOLE = sum(sample.events for sample in SAMPLES)
PLAIN = Tree((sample.stack, sample.events) for sample in SAMPLES)


@pytest.fixture(autouse=True)
def opened(show):
    builder = Builder("calls/count", "events/count")
    for stack, calls, events, process, zones in SAMPLES:
        builder.add(stack, calls, events, process=process, zone=zones)
    return show(builder, fragment="group=")


def test_the_graph_opens_rooted_at_the_process(page, opened):
    page.open(opened)
    page.check_graph(Tree(((s.process, *s.stack), s.events) for s in SAMPLES), WHOLE)
    assert page.hover(0.5, 12) is None


def test_a_click_zooms_and_back_undoes_it(page):
    zoom = PLAIN.children(("main",))[1]
    page.click_at(*page.point(PLAIN.across(zoom), 2))
    page.check_graph(PLAIN, WHOLE, zoom)
    assert page.hover(0.99, 1).name == "main"

    page.evaluate("history.back()")
    wait_until(lambda: not page.texts("#reset"))
    assert page.hover(0.01, 2).name == PLAIN.children(("main",))[0][-1]


def test_a_gliding_zoom_ends_with_the_box_at_full_width(page):
    page.prefer(motion=True)
    zoom = PLAIN.children(("main",))[1]
    (colour,) = page.colours((PLAIN.across(zoom), 2))
    page.click_at(*page.point(PLAIN.across(zoom), 2))
    wait_until(lambda: page.colours((0.01, 2), (0.99, 2)) == [colour, colour])

    page.click("#reset")
    wait_until(lambda: page.colours((0.999, 2))[0][3] == 0)


def test_the_inverted_view_starts_from_the_leaves(page):
    page.click("#view-inverted")
    page.check_graph(Tree((s.stack[::-1], s.events) for s in SAMPLES), WHOLE, has_self=False)


def test_a_row_of_the_table_opens_callers_and_callees(page):
    row = [name for name, *_ in page.table()].index("parse")
    page.click(f"#table .row:nth-child({row + 1})")

    having = [(s.stack, s.events) for s in SAMPLES if "parse" in s.stack]
    callees, callers = (
        Tree((stack[::way][stack[::way].index("parse") + 1 :], events) for stack, events in having)
        for way in (1, -1)
    )
    page.check_graph(callees, WHOLE, root="parse")
    page.check_graph(callers, WHOLE, root="parse", graph="#callers", has_self=False)

    zoom = callers.children(())[1]
    page.click_at(*page.point(callers.across(zoom), 1, "#callers"))
    page.check_graph(callers, WHOLE, zoom, "#callers", has_self=False)


def test_the_table_counts_recursion_once_and_sorts_by_any_column(page):
    for name, own, own_share, total, total_share in page.table():
        assert (number(own), number(total)) == (PLAIN.leaves[name], PLAIN.functions[name])
        assert is_share(own_share, number(own), WHOLE)
        assert is_share(total_share, number(total), WHOLE)

    def order():
        return [name for name, *_ in page.table()]

    by_total = [name for name, _ in PLAIN.functions.most_common()]
    assert order() == sorted(by_total, key=lambda name: -PLAIN.leaves[name])
    page.click(".headings .total")
    assert order() == by_total
    page.click(".headings .total")
    assert order() == by_total[::-1]
    page.click(".headings .name")
    assert order() == sorted(by_total)


def test_a_search_counts_each_sample_once(page):
    for text, pattern in (
        ("lock", "(?i)lock"),
        ("Lock", "Lock"),
        ("r()", r"r\(\)"),
        ("^(parse|render)$", "^(parse|render)$"),
    ):
        names = set(filter(re.compile(pattern).search, NAMES))
        matched = sum(sample.events for sample in SAMPLES if names & set(sample.stack))
        assert is_share(page.search(text), matched, WHOLE), text
        assert {name for name, *_ in page.table()} == names

        boxes = list(PLAIN.depth_first(("main",)))
        colours = page.colours(*((PLAIN.across(box), len(box)) for box in boxes))
        assert [colour[3] == 255 for colour in colours] == [box[-1] in names for box in boxes]
        page.press("Escape")
    assert page.search("[(") == "no match"


def test_pointing_at_a_row_lights_up_its_boxes(page):
    name = page.table()[0][0]
    page.move(*page.middle("#table .row"))
    boxes = list(PLAIN.depth_first(("main",)))
    colours = page.colours(*((PLAIN.across(box), len(box)) for box in boxes))
    assert [colour[3] == 255 for colour in colours] == [box[-1] == name for box in boxes]


def test_another_sample_type_and_grouping_can_be_chosen(page):
    for field, key in (("#type", "ArrowUp"), ("#group", "End")):
        page.each(field, "e.focus()")
        page.press(key)
    tree = Tree(((",".join(s.zones) or "(no zone)", *s.stack), s.calls) for s in SAMPLES)
    page.check_graph(tree, tree.total[()])


def test_values_of_a_label_are_alternatives_and_labels_must_all_hold(page):
    page.click("#filter")
    listed = page.texts(".choice .name")
    for name, share in zip(listed, page.texts(".choice .share"), strict=True):
        assert is_share(share, sum(s.events for s in SAMPLES if s.process == name), WHOLE)
    for name in "ab":
        page.click(f".choice:nth-child({listed.index(name) + 1})")
    page.each("#filter-key", "e.focus()")
    page.press("End", "Tab", *"eas", "Enter")

    kept = Tree((s.stack, s.events) for s in SAMPLES if s.process in "ab" and "east" in s.zones)
    page.check_graph(kept, WHOLE)
    assert {name: number(total) for name, _, _, total, _ in page.table()} == kept.functions

    page.click(".chip:last-child")
    assert page.status().value("Total") == sum(s.events for s in SAMPLES if s.process in "ab")


def test_the_address_brings_back_the_same_view(page, opened):
    def look():
        return page.table(), page.texts("nav, #status .name"), page.colours((0.5, 1), (0.1, 2))

    start = look()
    page.press("s", "d", "2", "f", "a", "Enter", "o", "ArrowDown", "ArrowRight", "Enter")
    page.search("r")
    changed = look()
    assert all(a != b for a, b in zip(start, changed, strict=True))
    page.open(opened, page.evaluate("location.hash")[1:])
    assert look() == changed

    page.open(opened, "group=&view=%&type=9&func=-7&zoom=zz.!&key=no&value=x&sort=up&theme=pink")
    assert look() == start


def test_the_keys_walk_and_zoom_the_graph(page):
    def assert_at(box):
        assert page.status().name == ("all", *box)[-1]
        assert page.status().value("Total") == PLAIN.total[box]
        page.settle()
        assert page.middle(".selected")[1] == pytest.approx(page.point(0, len(box))[1], abs=1)

    first, second, *_ = PLAIN.children(("main",))
    for key, box in (
        ("ArrowDown", ("main",)),
        ("ArrowDown", first),
        ("ArrowLeft", first),
        ("ArrowRight", second),
        ("Enter", second),
        ("End", next(box for box in PLAIN.depth_first(second) if not PLAIN.children(box))),
        ("Home", ()),
    ):
        page.press(key)
        assert_at(box)
    assert page.hover(0.01, 2).name == second[-1]
    page.press("Backspace")
    assert page.hover(0.01, 2).name == first[-1] and page.texts("#reset")
    page.press("Escape")
    assert not page.texts("#reset")


def test_the_keys_visit_every_match_in_both_directions(page):
    boxes = [PLAIN.total[box] for box in PLAIN.depth_first() if box[-1:] == ("parse",)]
    page.search("parse")
    keys = [*["Enter"] * (len(boxes) + 1), *"N" * len(boxes)]
    for key, total in zip(keys, [*boxes, boxes[0], *boxes[::-1]], strict=True):
        if key == "N":
            page.evaluate("document.activeElement.blur()")
        page.press(key)
        assert (page.status().name, page.status().value("Total")) == ("parse", total)


def test_the_keyboard_can_leave_an_empty_table(page):
    page.search("no such function")
    page.click("#table .scroller")
    assert not page.table() and page.each("#table :focus", "1")
    page.press("t")
    assert not page.each("#table :focus", "1")


def test_the_keys_reach_the_table_the_callers_and_the_help(page):
    name = page.table()[1][0]
    page.press("t", "ArrowDown", "Enter")
    assert page.status().name == name and page.texts("#callers h2")
    page.press("t", "ArrowUp")
    assert page.status().name == page.hover(0.01, 1, "#callers").name

    page.press("y", "/")
    page.call("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
    wait_until(lambda: page.each("#search", "e.value") == [page.status().name])

    page.press("Escape", "1", "g", "T", "?", "2")
    assert "This help" in page.texts("#help-dialog dd") and not page.texts("#table")
    page.press("Escape", "ArrowDown")
    assert not page.texts("dialog") and page.status().name in {s.process for s in SAMPLES}
