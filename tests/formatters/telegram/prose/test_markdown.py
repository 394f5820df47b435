"""Markdown in a digest takes no character from a path, a pattern or a diff."""

import pytest

from formatters.html import plain_text
from formatters.telegram.prose.markdown import markdown_fragments
from tests.formatters.telegram.prose.test_digest import body

PATHS_AND_PATTERNS = r"""
    C:\build\.cache\_tmp  C:\_tmp  \\server\share\#1  .\_out  ..\..\a  %TEMP%\_a  build\_tmp
    C:\$Recycle.Bin  logs\*.txt  logs\*  app\[id]\page  a\(old)  D:\  src/_a_/b  __Pkg__/a
    src/**/*.py  **/build/**  **/*.ts  a/*/b/*/c  *.py,*.js  test_*.py  *_test.go  *foo*.log
    "*foo*"  build/**  *.*  /users/<int:id>  app/[id](group)  count(*)  2**3**4  a/~~b~~/c
    ^\d+\.\d+$  .*foo.*  (a*)(b*)  foo\.bar  \(\w+\)  [a-z](x|y)  [0-9](\.[0-9])  [^*]*  \[.*\]
    s/\//_/g  a\|b  \$[0-9]+  \\n
""".split()  # noqa: SIM905
DIFF = "--- a/app.py\n+++ b/app.py\n@@ -1,2 +1,2 @@\n def total():\n-    return 1\n+    return 2"
DIFF_BLOCK = '<pre><code class="language-diff">{}</code></pre>'


@pytest.mark.parametrize("word", PATHS_AND_PATTERNS)
def test_a_path_or_a_pattern_keeps_every_character(word):
    text = f"Saved {word} and {word}\nthen {word} too"
    assert plain_text(body(text)) == text
    assert plain_text(body(f"- **Saved {word} here**")) == f"• Saved {word} here"


@pytest.mark.parametrize(
    ("source", "html"),
    [
        (r"\*not italic\*", "*not italic*"),
        (r"\_a\_ 2\*3 \[b\] \$5 \`c\`", "_a_ 2*3 [b] $5 `c`"),
        ("1\\. a\n\\# b\n\\- c", "1. a\n# b\n- c"),
        ("*One.* (*two*) _three_, ***four***", "<i>One.</i> (<i>two</i>) <i>three</i>, {four}"),
        ("**5**/10, **yes**/**no**", "<b>5</b>/10, <b>yes</b>/<b>no</b>"),
        ("**/etc/hosts** in **docs/**.", "<code>/etc/hosts</code> in <b>docs/</b>."),
        (r"**C:\a\_b**", r"<b>C:\a\_b</b>"),
        ("see[1](https://a.io)", 'see<a href="https://a.io">1</a>'),
        ("**结论：**测试通过", "<b>结论：</b>测试通过"),
        ("これは**「重要」**です", "これは<b>「重要」</b>です"),
        ("**결과(test)**는 ~~끝!~~이다", "<b>결과(test)</b>는 <s>끝!</s>이다"),
    ],
)
def test_escapes_emphasis_and_links_are_still_markup(source, html):
    assert body(source) == html.format(four="<i><b>four</b></i>")


@pytest.mark.parametrize(
    "diff",
    [
        DIFF,
        f"diff --git a/app.py b/app.py\nindex 1a..2b 100644\n{DIFF}\n\\ No newline at end of file",
        "@@ -1,3 +1,2 @@\n # a\n\n-  *b*\n\n- c\n+ d",
        "@@ -0,0 +1 @@\n+ a",
        "*** Begin Patch\n*** Update File: a\n@@\n- a\n*** End Patch",
        " def total():\n-    return 1\n+    return 2",
        "- old\n+ new",
    ],
)
def test_a_diff_with_no_fence_keeps_its_signs_and_indentation(diff):
    block = DIFF_BLOCK.format(diff)
    assert body(diff) == body(f"```diff\n{diff}\n```") == block
    assert body(f"Changed:\n{diff}\n\n- a\n- b") == f"Changed:\n\n{block}\n\n• a\n• b"


@pytest.mark.parametrize("margin", ["   ", "> "])
def test_a_diff_in_a_list_or_a_quotation_keeps_its_signs(margin):
    assert DIFF in plain_text(body("1. Edit\n" + margin + DIFF.replace("\n", "\n" + margin)))


def test_lists_keep_their_bullets_and_a_crontab_its_stars():
    assert body("+ a\n  - b\n+ c") == "• a\n   ◦ b\n• c"
    assert body("* * * * * run") == "<pre>* * * * * run</pre>"


@pytest.mark.parametrize(
    "source",
    [
        ("|a" * 200 + "|\n" + "|-" * 200 + "|\n" + "x\n" * 300 + "\n") * 8,
        "> " + "|a" * 200 + "|\n> " + "|-" * 200 + "|\n" + "> x\n" * 300,
        "|" + "label " * 900 + "|\n|-|\n" + "x\n" * 2000,
        "**a " * 1200 + "b** " * 1200,
    ],
    ids=["sparse", "quoted", "long label", "deep emphasis"],
)
def test_text_that_would_cost_out_of_proportion_is_not_read_as_markdown(source):
    assert markdown_fragments(source) is None
    assert source[:100] in plain_text(body(source))


def test_a_table_with_a_short_row_is_still_a_table():
    assert body("|a|b|\n|-|-|\n|1") == "<pre>a  b\n─  ─\n1</pre>"
