"""One walk through the page's main features in Firefox. The other tests use Chromium."""

from support.firefox import Firefox
from support.flame_page import write_page
from support.harness import wait_until
from support.histories import write_history

ENTER, ESCAPE = "\ue007", "\ue00c"
PAINTED = """[...document.querySelectorAll('#graph canvas, #strip canvas')]
    .map(e => e.getContext('2d').getImageData(0, 0, e.width, e.height).data.some(Boolean))"""


def test_history_zoom_search_and_comparison(tmp_path):
    path = write_page(tmp_path / "x.html", write_history(tmp_path / "all", range(10), spike_at=3))
    (tmp_path / "profile").mkdir()
    firefox = Firefox(tmp_path / "profile")
    try:
        firefox.call("Navigate", url=path.as_uri())
        wait_until(lambda: firefox.evaluate(PAINTED) == [True, True])
        assert firefox.texts("#table .row .name")[0] == "serve"

        firefox.drag("#strip-plot", (0.32, 40), (0.38, 40))
        assert firefox.texts("#summary span")[0] == "cpu 210 s of 1,020 s"
        firefox.drag("#graph .scroller", (0.1, 70), (0.1, 70))
        assert firefox.texts("#status .name") == ["compress"] and firefox.texts("#reset")
        firefox.press(f"0/main{ENTER}{ENTER}")
        assert firefox.texts("#match-place") == ["2 of 3"]
        firefox.press(f"{ESCAPE}3")
        assert firefox.texts("#callers h2")

        firefox.call("Navigate", url=f"{path.as_uri()}#range=180-181&base=rest")
        wait_until(lambda: firefox.texts("#table.comparison .row .name")[:1] == ["compress"])
        (tmp_path / "firefox.png").write_bytes(firefox.screenshot())
    finally:
        firefox.close()
