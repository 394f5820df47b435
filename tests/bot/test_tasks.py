import asyncio

import pytest

from bot import tasks


async def test_a_task_that_dies_is_restarted_and_logged(monkeypatch, caplog):
    monkeypatch.setattr(tasks, "_RESTART_SECONDS", 0)
    faults = [KeyError("second"), KeyError("first")]

    async def work():
        if faults:
            raise faults.pop()

    await tasks.keep_running("delivery", work, fatal=ValueError)
    assert caplog.text.count("delivery failed") == 2


async def test_a_fatal_error_ends_the_other_tasks_too():
    async def work():
        raise ValueError

    other = asyncio.create_task(asyncio.Event().wait())
    with pytest.raises(ValueError):
        await tasks.run_together(other, tasks.keep_running("polling", work, fatal=ValueError))
    assert other.cancelled()
