import threading

from bot.delivery import console
from calldebug._event import parse_event


def test_a_stalled_stderr_holds_a_bounded_queue_and_the_rest_is_counted(monkeypatch, caplog):
    is_read, printed = threading.Event(), []
    monkeypatch.setattr(
        console, "dump_event", lambda number, *_: is_read.wait(20) and printed.append(number)
    )
    printer = console.DebugPrinter()
    for number in range(300):
        printer.print(number, parse_event({"kind": "note"}, now=0), 1024 * 1024)
    is_read.set()
    printer.close()
    assert printed == list(range(8))
    assert caplog.messages == ["events stored but not printed, as stderr fell behind: 292"]
