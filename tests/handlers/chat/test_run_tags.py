"""A run's session, user and release, in the chat."""

from formatters.telegram.failures import SCREEN_LINES, screen_lines
from tests.support.chatting import GUEST, OWNER, call, labels, listed
from tests.support.nights import night

HOSTILE = "<b>/start @all http://a.test' OR 1=1 --% release:x"


def run(run_id, **fields):
    return {"kind": "run", "run_id": run_id, "name": "support", "status": "ok", **fields}


async def test_runs_are_listed_by_user_session_or_release_within_the_chats_projects(chat):
    await chat.store(
        run("a", user_id="ann", session_id="s", release="v1", project="shop"),
        run("b", user_id=HOSTILE, release="v1", project="shop"),
        run("c", user_id="ann", session_id="s", project="bank"),
        call(),
    )
    await chat.join("shop")
    for typed, numbers in {
        "user:ann": [3, 1],
        "User: ann": [3, 1],
        "session:s": [3, 1],
        "release:v1": [2, 1],
        f"user:{HOSTILE}": [2],
        "user:ann release:v1": [1],
        "bank user:ann": [3],
        "support session:s user:ann": [3, 1],
    }.items():
        assert listed(await chat.ask(f"/runs {typed}")) == numbers
    assert listed(await chat.ask("/runs user:ann", user=GUEST)) == [1]
    assert (await chat.ask("/runs user:%")).text == "No stored run has user:%."
    opened = await chat.ask("/2")
    assert f"user {HOSTILE[:30]}" in opened.text
    more = await chat.open(opened, "More")
    assert labels(more)[-2:] == ["Same user", "Same release"]
    assert listed(await chat.open(more, "Same release")) == [2, 1]


async def test_a_run_links_to_the_one_before_it_in_its_session_and_project(chat):
    await chat.ask("/subscribe")
    await chat.store(run("a", session_id="s"), run("b"), run("c", session_id="s", project="bank"))
    digest = run("d", kind="digest", session_id="s", user_id="ann", output="Sent.")
    assert "\nuser ann · previous run /1\n" in (await chat.delivered(OWNER, digest)).text
    assert "session s\nprevious run /1" in (await chat.ask("/4")).text
    assert "previous" not in (await chat.ask("/3")).text


async def test_a_failure_with_long_ids_fits_a_screen_and_one_row(chat):
    await chat.ask("/subscribe")
    await chat.ask("/level errors")
    tags = {"session_id": "s" * 500, "user_id": "u" * 500, "release": "r" * 500}
    *events, end = (event | tags for event in night("bad", fails=True))
    await chat.store(run("a", **tags), *events)
    failure = await chat.delivered(OWNER, end)
    assert (
        "user uuu" in failure.text
        and "release rrr" in failure.text
        and "previous run /1" in failure.text
    )
    assert screen_lines(failure.text) <= SCREEN_LINES and len(failure.buttons) <= 4
    assert len(listed(await chat.ask(f"/runs user:{tags['user_id']}"))) == 2


async def test_an_issue_counts_its_users_and_keeps_its_first_release(chat):
    await chat.store(run("good", release="v1"))
    for run_id, user, release in [("a", "ann", "v2"), ("b", "ann", "v3"), ("c", None, "v3")]:
        await chat.store(call(run_id=run_id, error="No stock", user_id=user, release=release))
    await chat.store(run("c", user_id="bob"))
    issues = await chat.ask("/issues")
    assert "3 times in 3 runs of 2 users" in issues.text
    assert "first seen in release v2" in (await chat.turn(issues, "1")).text
    assert "Release\nv1 → v2" in (await chat.ask("/diff 2 1")).text
    assert "Release" not in (await chat.ask("/diff 4 6")).text


async def test_an_event_with_no_run_shows_its_own(chat):
    await chat.ask("/subscribe")
    assert "user ann" in (await chat.delivered(OWNER, call(user_id="ann"))).text
