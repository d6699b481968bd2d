"""Gaps and rare stacks on the page, and counts with decimals."""


def test_gaps_and_rare_stacks_are_markers(page, show):
    show([(("main", "[gap]", "leaf"), 3), (("[rare stacks]",), 1)])
    for across, row, name in ((0.3, 2, "[gap]"), (0.9, 1, "[rare stacks]")):
        assert page.hover(across, row).name == name
        assert "marker" in page.texts("#tooltip .kind")[0]
    assert [row[0] for row in page.table()] == ["leaf", "[rare stacks]", "main"]


def test_counts_keep_their_decimals(page, show):
    show([(("parse",), 12.5), (("draw",), 37.5)])
    assert [row[:2] for row in page.table()] == [["draw", "37.5"], ["parse", "12.5"]]
