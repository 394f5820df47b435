import json

from tests.handlers.translators.otlp.feed import ANSWERING, TOOL, WEB, Feed, request, span


def test_a_run_takes_its_session_user_and_release_from_its_spans_and_their_resource():
    feed = Feed()
    feed.send(span(2, 1, ANSWERING | {"gen_ai.conversation.id": "chat 1"}), span(3, 2, TOOL))
    body = json.loads(request(span(1, 0, WEB | {"enduser.id": 42, "session.id": "web"})))
    version = {"key": "service.version", "value": {"stringValue": "1.4"}}
    body["resourceSpans"][0]["resource"] = {"attributes": [version]}
    feed.post(json.dumps(body).encode())
    [start] = [event for event in feed.events if event.kind == "run"]
    assert (start.session_id, start.user_id, start.release) == ("chat 1", "42", "1.4")
