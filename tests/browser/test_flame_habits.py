"""What a reader expects from habit: Back, Enter, a second click, and labelled figures."""

import pytest

from support.harness import wait_until
from support.pprof_build import Builder, File, Line, Place
from support.timelines import mark, timed_samples, timeline, write_marks

SHIFT = 8
STACKS = [
    (("main", "parse", "hash"), 500),
    (("main", "draw", "hash"), 300),
    (("main", "hash"), 150),
    (("main", "zip"), 50),
]


def two_processes():
    builder = Builder("samples/count").add(
        ["main", Line("get", "web/views.py")], 60, process="nginx"
    )
    return builder.add(["main", "scan"], 40, process="sql")


def back(page):
    before = page.evaluate("history.length + location.hash")
    page.evaluate(
        "new Promise(go => (addEventListener('popstate', () => setTimeout(go)), history.back()))"
    )
    assert page.evaluate("history.length + location.hash") != before


def opened_function(page):
    return page.texts("#table .row.opened .name")


def test_comparison_labels_both_of_its_figures(page, show):
    show([(("halved",), 2450), (("same",), 5100)], base=[(("halved",), 4900), (("same",), 5100)])

    assert page.texts("#summary span")[:2] == [
        "samples 10,000 → 7,550 (\u221224.5%)",
        "compared with base.folded",
    ]
    assert page.hover(0.9, 1).figures["Total"] == [
        "\u22122,450",
        "\u221224.5%",
        "of the base, \u221250.0% of itself",
    ]
    assert page.table()[0] == [
        "halved",
        "\u22122,450",
        "\u221224.5%",
        "\u22122,450",
        "\u221224.5%",
        "\u221250.0%",
        "4,900",
        "2,450",
    ]


def test_comparison_marks_its_noise(page, show):
    show([(("noisy",), 120), (("grown",), 140)], base=[(("noisy",), 100), (("grown",), 100)])

    assert [row[1] for row in page.table()] == ["+40", "~+20"]


def test_heading_has_what_is_selected(page, show):
    show(two_processes(), fragment="key=process&value=sql")

    assert page.texts("#summary span")[0] == "samples 40 of 100"


@pytest.mark.parametrize("how", ["search", "zoom", "cursor"])
def test_callers_button_opens_the_function_in_view(page, show, how):
    show(STACKS)
    if how == "search":
        page.search("dra")
    elif how == "zoom":
        page.click_at(*page.point(0.6, 2))
    else:
        page.press("t", *["ArrowDown"] * [row[0] for row in page.table()].index("draw"))
    page.click("#view-calls")

    assert opened_function(page) == ["draw"] and "func=draw" in page.evaluate("location.hash")


def test_callers_of_a_group_are_those_of_its_hottest_function_and_stay(page, show):
    show(timeline([(10**9, "early")] + [(n * 10**7, "late") for n in range(500, 1000)]))
    page.click_at(*page.point(0.5, 1))
    page.click("#view-calls")
    page.drag(page.on_strip(0.01), page.on_strip(0.3))

    assert "func=late" in page.evaluate("location.hash")


def test_back_undoes_searches_and_never_preferences(page, show):
    show(STACKS)
    page.press("2")
    page.search("hash")
    page.press("ArrowDown", "d", "T")
    back(page)

    assert page.each("#search", "e.value") == [""] and page.each(
        "#view-inverted", "e.ariaPressed"
    ) == ["true"]
    back(page)
    assert page.evaluate("document.documentElement.dataset.theme") == "dark" and not page.texts(
        "#table"
    )


def test_enter_goes_from_match_to_match(page, show):
    show(STACKS)
    page.search("hash")
    page.press("Enter", "Enter")

    assert page.texts("#match-place") == ["2 of 3"] and page.status().value("Total") == 300
    assert not page.texts("#reset")
    page.click("#next-match")
    assert page.status().value("Total") == 150
    page.click("#previous-match")
    assert page.texts("#match-place") == ["2 of 3"]


@pytest.mark.parametrize(
    ("text", "share"), [("sql", "40.0%"), ("views.py", "60.0%"), ("scan ", "40.0%")]
)
def test_search_finds_what_is_on_the_screen(page, show, text, share):
    show(two_processes())

    assert page.search(text) == share and page.table()
    page.press("Enter")
    assert page.texts("#match-place") == ["1 of 1"]


def test_names_in_a_comparison_have_room_and_keep_their_ends(page, show):
    page.resize(1440, 900)
    fits, long = "a_function_of_thirty_characters", "start_" + "middle_" * 20 + "the_end"
    show([((fits,), 9), ((long,), 5)], base=[((fits,), 1), ((long,), 1)])
    cut = page.each("#table .own > *", "e.scrollWidth > e.clientWidth")

    assert cut == [False, False, True, False] and page.texts("#table .end")[1] == "_the_end"


def test_crowd_lights_up_and_opens_where_it_is_clicked(page, show):
    show([((f"f{n:05}",), 1) for n in range(13_000)])
    plain = page.colours((0, 1), (0.5, 1))
    page.press("t")
    lit = page.colours((0, 1), (0.5, 1))

    assert lit[0] != plain[0] and lit[1] == plain[1]
    page.press("t")
    page.click_at(*page.point(0.5, 1))
    assert int(page.status().name[1:]) == pytest.approx(6500, abs=30)


def test_filter_dialog_follows_back_and_picks_with_enter(page, show):
    show(two_processes())
    page.press("f", "ArrowDown", "ArrowDown", "Enter")

    assert page.texts("#chips .value") == ["sql"]
    page.press("f")
    back(page)
    assert page.each("#filter-values input", "e.checked") == [False, False]


def test_strip_names_marks_and_arrows_extend_a_drag_in_one_step(page, show, tmp_path):
    marks = write_marks(tmp_path / "m.csv", mark("load", 2), mark("serve", 7))
    show(timeline(list(timed_samples())), "--marks", marks)
    assert page.texts("#strip-marks .name") == ["load", "serve"]

    page.drag(page.on_strip(0.7), page.on_strip(0.2))
    for _ in range(5):
        page.call("Input.dispatchKeyEvent", type="keyDown", key="ArrowRight", modifiers=SHIFT)
    assert page.evaluate("location.hash") == "#range=2-8"
    back(page)
    wait_until(lambda: page.evaluate("location.hash") == "#range=2-7")


def test_double_click_on_reset_only_resets(page, show):
    show(STACKS)
    page.click_at(*page.point(0.6, 2))
    x, y = page.middle("#reset")
    for count in 1, 2:
        for kind in "mousePressed", "mouseReleased":
            page.call(
                "Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=count
            )

    assert not page.texts("#reset") and not page.texts("dialog[open]")


def test_switch_hides_the_runtimes_own_frames(page, show):
    def native(path, *names):
        return [Place((Line(name),), File(path, "aa"), 0x1000 + len(name)) for name in names]

    stack = [*native("/bin/python3", "main", "Py_Run"), Line("work", "a.py")]
    stack += native("/bin/python3", "PyObject_Call") + native("/lib/numpy.so", "dot")
    show(Builder("samples/count").add(stack, 9).add(native("/bin/python3", "Py_Initialize"), 1))
    page.click("#toggle-runtime")

    assert {row[0] for row in page.table()} == {"work", "dot", "Py_Initialize"}
    page.press("h")
    assert len(page.table()) == 6
