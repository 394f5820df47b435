from tests.support.chatting import GUEST
from tests.support.nights import good_and_bad, night


async def test_compare_shows_the_changed_line_and_the_key_that_is_gone(chat):
    await chat.ask("/subscribe")
    await chat.bot.post(*good_and_bad())
    [failure] = await chat.telegram.until(
        lambda: [one for one in chat.telegram.messages() if one.text.startswith("❌ nightly")]
    )
    assert failure.text.startswith("❌ nightly: KeyError: 'total'\n/6 · 2 calls")
    assert [button["text"] for button in failure.buttons] == ["Steps", "Compare", "Full", "More"]
    await chat.bot.service.drain(10)
    assert (await chat.open(failure, "Compare")).text.split("\n") == [
        *("❌ nightly /6 against ✅ /1", ""),
        *("System prompt", "-Read the table sales.", "+Read the table sales_v2.", ""),
        *("Results", "/8 query", "   .rows[].total is gone", "   .rows[].amount is new"),
        *("/9 add_up", "   fails: KeyError: 'total'"),
    ]


async def test_diff_takes_words_a_second_run_and_says_when_nothing_differs(chat):
    await chat.store(*good_and_bad(), *night("again"), *night("other", model="gpt-4o-mini"))
    assert "/6 against ✅ /1" in (await chat.ask("/diff last-failed")).text
    assert "No differences were found" in (await chat.ask("/diff 11")).text
    assert "gpt-4o → gpt-4o-mini" in (await chat.ask("/diff last 1")).text


async def test_a_run_with_no_good_one_says_so_and_no_other_project_stands_in(chat):
    await chat.store(*night("good", project="bank"), *night("bad", fails=True, project="shop"))
    assert "nothing to compare it with" in (await chat.ask("/diff 6")).text
    await chat.join("shop")
    assert "not shown here" in (await chat.ask("/diff 6 1", user=GUEST)).text


async def test_a_comparison_of_any_size_is_one_message(chat):
    lines = "\n".join(f"<b>rule {number}</b> " * 40 for number in range(300))
    wide = [{f"key_{'x' * size}": 1 for size in range(50)}]
    await chat.store(*night("good", rows=wide), *night("bad", lines, [{"a": 1}], fails=True))
    assert "more lines" in (await chat.ask("/diff 6")).text
