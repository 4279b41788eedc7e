import warnings

import matplotlib.pyplot as plt
import pandas as pd

from legible.study import figures, show


def test_users_text_stays_text_in_a_notebook(monkeypatch):
    shown = []
    monkeypatch.setattr(show, "display", lambda output: shown.append(output.data))
    text = r"<script>x</script> $5 and $10 \(a\)"
    show.table(pd.DataFrame({text: [text]}))
    show.say(text)
    safe = r"&lt;script&gt;x&lt;/script&gt; <span>$</span>5 and <span>$</span>10 <span>\</span>(a\)"
    assert [page.count(safe) for page in shown] == [2, 1]


def test_users_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(tmp_path):
    show.write_csv(
        pd.DataFrame({"system": ["=1+1", "@sum", "a-b"], "gap": [-1.5, 2, None]}), tmp_path / "t.csv"
    )
    assert (tmp_path / "t.csv").read_text() == "system,gap\n'=1+1,-1.5\n'@sum,2\na-b,\n"


def test_a_figure_draws_hangul_a_minus_sign_and_dollars(tmp_path):
    figures.use_style()
    figure, axes = plt.subplots()
    axes.set(title=r"한국어 − $5 and \oops $10", xlim=(-1, 1))
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # a missing glyph is a warning
        figures.save_and_show(figure, tmp_path / "f.png", "A title.")
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")


def test_a_verdict_needs_an_interval_that_excludes_zero():
    bounds = [(-3, -1), (1, 3), (-1, 3), (float("nan"),) * 2]
    verdicts = [show.verdict({"lo": lo, "hi": hi}, "down", "up", "unclear") for lo, hi in bounds]
    assert verdicts == ["down", "up", "unclear", "unclear"]
