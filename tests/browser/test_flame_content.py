"""What profiles can hold, and windows can be, and how the page shows it."""

import colorsys
import json
from collections import Counter

import pytest

from support.flame_page import Tree, is_share, many_stacks, number
from support.harness import wait_until
from support.pprof_build import Builder, File, Line, Place

PROGRAM = File("/bin/server")


def native(*lines, mapping=PROGRAM):
    return Place(tuple(Line(*line) for line in lines), mapping, 0x1234)


def hue(colour):
    return 360 * colorsys.rgb_to_hsv(*colour[:3])[0]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_each_kind_of_frame_has_its_own_colour(page, show, scheme):
    stack = [
        "[truncated]",
        native(("helper", "a.h", 3), ("main", "a.c", 9)),
        Line("handle", "app.py", 7),
        "[jit]",
        Line("app.Shop.total", "Shop.java", 7),
        Line("total", "/srv/cart.mjs", 7),
        Line("emit", "node:events", 7),
        Line("crc32", "wasm://wasm/zip.js", 0),
        native(("clock_gettime",), mapping=File("[vdso]")),
        native(("vfs_read",), mapping=File("[kernel.kallsyms]_stext")),
        native(("ext4_read",), mapping=File("[ext4]")),
        "folded_[k]",
    ]
    kinds = ["label", "marker", "user", "inlined", "python", "interpreter", "java"]
    kinds += ["javascript", "javascript", "wasm", "user"] + ["kernel"] * 3
    page.prefer(scheme)
    show(Builder("samples/count").add(stack, 1, tenant="acme"), "--tagroot", "tenant")
    assert page.texts("#legend .entry") == [
        *("user", "inlined", "kernel100.0%", "java", "javascript", "wasm", "python"),
        *("interpreter", "marker", "label"),
    ]

    colours = page.colours(*((0.5, row) for row in range(1, len(kinds) + 1)))
    for row, (kind, colour) in enumerate(zip(kinds, colours, strict=True), 1):
        page.hover(0.5, row)
        assert kind in page.texts("#tooltip .kind")[0]
        saturation = 1 - min(colour[:3]) / max(colour[:3])
        assert {
            "label": saturation < 0.15,
            "inlined": 15 < hue(colour) < 50 and saturation < 0.35,
            "user": 15 < hue(colour) < 50 and saturation > 0.5,
            "python": 80 < hue(colour) < 150 and saturation > 0.25,
            "interpreter": 120 < hue(colour) < 155 and saturation < 0.25,
            "javascript": 52 < hue(colour) < 65,
            "wasm": 240 < hue(colour) < 270,
            "java": 155 < hue(colour) < 185,
            "kernel": 190 < hue(colour) < 220,
            "marker": 330 < hue(colour) < 350,
        }[kind], (kind, colour)


def test_the_table_sets_off_namespaces_but_not_arities(page, show):
    show([(("shop::Cart::add",), 3), (("net/http.Serve",), 2), (("cart:total/1",), 1)])

    assert page.texts(".own")[:3] == ["add", "http.Serve", "cart:total/1"]


def test_the_tooltip_gives_source_lines_by_weight(page, show):
    builder = Builder("samples/count")
    for line, count in ((10, 1), (20, 3)):
        builder.add([native(("ns::Box<int, Pair<a, b> >::operator>>", "src/box.cc", line))], count)
    show(builder)
    seen = page.hover(0.5, 1)
    assert seen.name == "ns::Box<…>::operator>>"
    assert page.texts("#tooltip .whole") == ["ns::Box<int, Pair<a, b> >::operator>>"]
    assert seen.places == ["src/box.cc:20", "src/box.cc:10"]
    assert page.texts("#tooltip .source .share") == ["75.0%", "25.0%"]


def test_values_are_shown_in_their_units_with_the_facts(page, show):
    header = {"time": 1_700_000_000 * 10**9, "duration": 30 * 10**9, "period": 10**7}
    builder = Builder(
        "space/bytes", "big/count", "cpu/nanoseconds", comments=["host: db7", "note"], **header
    )
    builder.add(["main"], 3 << 19, 2**53 - 1, 2_500_000_000, size=(2048, "bytes"), id=2**62 + 1)
    show(builder)
    assert page.texts("#summary span") == [
        "cpu 2.5 s",
        "over 30 s",
        "db7",
        "2023-11-14 22:13:20 UTC",
    ]
    for name in (str(2**62 + 1), "2 kB"):
        page.press("g", "ArrowDown")
        assert page.status().name == name

    page.click("#open-facts")
    facts = dict(zip(page.texts("#facts dt"), page.texts("#facts dd"), strict=True))
    assert facts["Total space"] == "1.5 MB" and facts["Total big"] == f"{2**53 - 1:,}"
    assert facts["Period"] == "10 ms" and page.texts("#comments") == ["host: db7\nnote"]

    show(builder, "--sample-type", "space", "--unit", "kB")
    assert page.status().figures["Total"] == ["1,536 kB", "100.0%"]


def test_a_comparison_shows_what_grew_and_what_vanished(page, show):
    before = {"grew": 100, "shrank": 500, "gone": 150, "same": 250}
    after = {"grew": 400, "shrank": 300, "new": 50, "same": 250}
    base, now = ([(("main", name), n) for name, n in side.items()] for side in (before, after))
    show(now, base=base)

    tree = Tree(now + [(stack, -count) for stack, count in base])
    page.check_graph(tree, 1000)
    seen = page.hover(tree.across(("main", "grew")), 2)
    assert (seen.value("Before"), seen.value("After")) == (100, 400)

    names = ("new", "grew", "same", "shrank", "gone")
    colours = page.colours(*((tree.across(("main", name)), 2) for name in names))
    redness = [red - blue for red, _, blue, _ in colours]
    assert redness == sorted(set(redness), reverse=True) and abs(redness[2]) < 10

    rows = page.table()
    assert [row[0] for row in rows[:4]] == ["grew", "shrank", "gone", "new"]
    for name, change, share, *_, old, new in rows[:4]:
        assert (number(old), number(new)) == (before.get(name, 0), after.get(name, 0))
        assert number(change) == number(new) - number(old) and is_share(share, number(change), 1000)
    assert page.texts(".badge") == ["gone", "new"]


def test_it_stays_a_comparison_when_a_filter_leaves_no_base(page, show):
    show([(("main", "new"), 5)], "--focus=new", base=[(("main", "old"), 7)])
    assert page.texts(".badge") == ["new", "new"]


def test_negative_values_without_a_base_are_changes(page, show):
    stacks = [(("main", "freed"), -30), (("main", "kept"), 10)]
    builder = Builder("objects/count")
    for stack, value in stacks:
        builder.add(stack, value)
    show(builder)
    page.check_graph(Tree(stacks), 40)


def test_names_stay_text(page, show):
    names = [
        "</script><script>document.title = 'ran'</script>",
        "<!--<script>",
        "\"'><img src=missing.png onerror=console.log(1)>",
        "&lt;b&gt; ${1} `x` \\u0041 😀",
        "__proto__",
    ]
    builder = Builder(f"{names[1]}/count", comments=names)
    for name in names:
        builder.add([native((name, name, 1), mapping=File(name))], 2, **{name: name})
    path = show(builder.add([b"a\x1b[0m\n\xff\xe2\x80\xae"], 1))

    for index, name in enumerate(sorted(names)):
        seen = page.hover((2 * index + 1) / 11, 1)
        assert (page.texts("#tooltip .whole") or [seen.name]) == [name]
        assert seen.places == [f"{name}:1"]
    assert page.hover(0.97, 1).name == r"a\x1b[0m\x0a\xff\u202e"
    for name in sorted(names):
        page.press("g", "ArrowDown", "ArrowRight")
        assert page.status().name == name
    page.press("f", "ArrowDown", "ArrowDown", " ", "Escape", "i")
    assert page.texts(".chip span") == [min(names)] * 2
    assert page.texts("#comments") == ["\n".join(names)]
    assert page.evaluate("[document.scripts.length, document.images.length]") == [3, 0]
    assert not any(name in path.read_text() for name in names[:3])


def test_the_policy_refuses_any_script_but_the_pages_own(page, show):
    path = show([(("main",), 1)])
    tampered = path.with_name("tampered.html")
    tampered.write_text(path.read_text() + "<script>document.body.remove()</script>")
    page.open(tampered)
    assert page.status().name == "all"
    assert "Content Security Policy" in json.dumps(page.complaints())
    page.open(path)


def test_what_a_filter_took_out_is_not_in_the_file(page, show):
    builder = (
        Builder("samples/count").add(["wanted"], 1).add(["private_name"], 1, user="private_user")
    )
    text = show(builder, "--focus", "wanted").read_text()
    assert "private_" not in text and [row[0] for row in page.table()] == ["wanted"]


def test_an_empty_profile_says_so_and_takes_every_key(page, show):
    show(Builder())
    page.press(*"23c10nNfFgstToyd", "ArrowDown", "End", "Enter", "Backspace")
    assert page.search("x") == "no match"
    assert page.texts("#empty h2") == ["No samples"] and page.hover(0.5, 0) is None


def test_a_file_that_is_cut_short_says_so(page, show):
    path = show([(("main",), 1)])
    path.write_bytes(path.read_bytes()[:-60])
    page.open(path)
    assert "cut short" in page.texts("#empty")[0]


def test_the_theme_follows_the_system_until_it_is_switched(page, show):
    def is_dark():
        return page.each("body", "getComputedStyle(e).backgroundColor.match(/\\d+/)[0] < 128")[0]

    show([(("main",), 1)])
    light = page.colours((0.5, 1))
    assert not is_dark()
    page.prefer("dark")
    wait_until(is_dark)
    assert page.colours((0.5, 1)) != light
    page.click("#toggle-theme")
    assert not is_dark() and page.colours((0.5, 1)) == light


def test_a_narrow_dense_window_holds_everything_sharply(page, show):
    stacks = [(("main", "a" * 300), 3), (("main", "b"), 1)]
    builder = Builder("x/count", "samples/count", comments=["host: " + "h" * 200])
    for stack, count in stacks:
        builder.add(stack, count, count, zone="z")
    show(builder)
    page.resize(360, 640, scale=2)
    sizes = "[e.querySelector('canvas').width, e.querySelector('.scroller').clientWidth]"
    wait_until(lambda: any(dots == 2 * width < 720 for dots, width in page.each("#graph", sizes)))

    page.check_graph(Tree(stacks), 4)
    parts = "header > *, nav > *, .plot, #table, .row > *, footer > *, #tooltip"
    for rect in page.each(parts, "e.getBoundingClientRect().toJSON()"):
        assert rect["left"] >= 0 and rect["right"] <= 360 and rect["bottom"] <= 640


def test_a_very_deep_stack_can_be_scrolled_and_walked(page, show):
    show([([f"f{depth}" for depth in range(1, 20_001)], 1)])
    page.wheel("#graph .scroller", 200)
    wait_until(lambda: (seen := page.hover(0.5, 0)) and seen.name == "f10")
    page.press("End")
    assert page.status().name == "f20000"
    assert page.colours((0.5, 20))[0][3] == 255 and int(page.hover(0.5, 20).name[1:]) > 19_980


def test_narrow_frames_are_one_box_over_the_outline_of_their_stacks(page, show):
    show([(("main", f"f{n:04}", *["deeper"] * (n % 4 == 0)), 1) for n in range(4000)])
    crowd = page.hover(0.5, 2)
    assert (crowd.name, crowd.value("Total")) == ("4,000 narrow frames", 4000)
    drawn = [bool(colour[3]) for colour in page.colours((0.24, 3), (0.26, 3), (0.01, 4))]
    assert drawn == [True, False, False]

    page.click_at(*page.point(0.5, 2))
    page.press("ArrowRight")
    assert page.hover(0.5, 2).name == "f2001"
    page.search("f3996")
    page.press("Enter")
    assert page.status().name == "f3996" and page.hover(0.5, 3).name == "deeper"


def test_100_000_stacks_add_up(page, show):
    stacks = many_stacks(100_000, depth=24)
    show(stacks)
    leaves = Counter()
    for stack, count in stacks:
        leaves[stack[-1]] += count
    whole = leaves.total()
    assert page.status().value("Total") == whole

    rows = page.table()
    assert len(rows) < 40 and all(number(own) == leaves[name] for name, own, *_ in rows)
    assert number(rows[0][1]) == max(leaves.values())
    page.press("t", "End")
    assert page.table()[-1][1] == "0"

    page.press("t", "2")
    crowd = page.hover(0.5, 1)
    assert (crowd.name, crowd.value("Total")) == (f"{len(leaves):,} narrow frames", whole)
    assert is_share(page.search("^f7$"), sum(n for stack, n in stacks if "f7" in stack), whole)
    page.press("Escape", "ArrowDown")
    assert page.hover(0.5, 1).value("Total") == max(leaves.values())
