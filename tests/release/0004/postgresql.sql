SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.branches (
    run bigint NOT NULL,
    parent_id text NOT NULL,
    calls bigint NOT NULL,
    failed bigint NOT NULL,
    running bigint NOT NULL,
    last_heard double precision NOT NULL,
    repeat_hash bigint NOT NULL,
    repeats bigint NOT NULL,
    turn_ended double precision DEFAULT '0'::double precision NOT NULL
);
CREATE TABLE public.calls (
    number bigint NOT NULL,
    run bigint NOT NULL,
    project text NOT NULL,
    kind text NOT NULL,
    status text NOT NULL,
    started double precision NOT NULL,
    call_id text,
    parent_id text NOT NULL,
    label text NOT NULL,
    agent text NOT NULL,
    hint text NOT NULL,
    cause text NOT NULL,
    duration_ms double precision,
    start_event bigint,
    end_event bigint,
    input_hash bigint,
    watched_since double precision,
    place double precision DEFAULT '0'::double precision NOT NULL
);
CREATE TABLE public.cards (
    chat text NOT NULL,
    thread bigint NOT NULL,
    run bigint NOT NULL,
    version bigint NOT NULL,
    message_id bigint,
    due_at double precision,
    kind text DEFAULT 'run'::text NOT NULL,
    sent bigint DEFAULT '0'::bigint NOT NULL
);
CREATE TABLE public.chats (
    chat text NOT NULL,
    moved_to text,
    silent_until double precision DEFAULT '0'::double precision NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    last_error text DEFAULT ''::text NOT NULL,
    last_error_at double precision DEFAULT '0'::double precision NOT NULL,
    recent_sends text DEFAULT '[]'::text NOT NULL
);
CREATE TABLE public.destinations (
    chat text NOT NULL,
    thread bigint NOT NULL,
    configured_level text,
    chosen_level text,
    muted_until double precision DEFAULT '0'::double precision NOT NULL,
    muted_runs text DEFAULT '[]'::text NOT NULL,
    topic_gone boolean DEFAULT false NOT NULL,
    sounds text
);
CREATE TABLE public.events (
    id bigint NOT NULL,
    number bigint,
    run bigint NOT NULL,
    project text NOT NULL,
    event_id text,
    is_alert boolean NOT NULL,
    at double precision NOT NULL,
    size bigint NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.expectations (
    chat text NOT NULL,
    thread bigint NOT NULL,
    id bigint NOT NULL,
    name text NOT NULL,
    every double precision NOT NULL,
    due_at double precision NOT NULL,
    last_started double precision,
    is_overdue boolean NOT NULL
);
CREATE TABLE public.hits (
    run bigint NOT NULL,
    issue bigint NOT NULL,
    event bigint NOT NULL,
    number bigint NOT NULL,
    at double precision NOT NULL
);
CREATE TABLE public.invites (
    code_hash text NOT NULL,
    project text NOT NULL,
    makes_owner boolean NOT NULL,
    created_by bigint,
    expires_at double precision NOT NULL
);
CREATE TABLE public.issues (
    id bigint NOT NULL,
    project text NOT NULL,
    kind text NOT NULL,
    source text NOT NULL,
    headline text NOT NULL,
    first double precision NOT NULL,
    last double precision NOT NULL,
    state text NOT NULL,
    count bigint NOT NULL,
    runs bigint NOT NULL,
    last_event bigint NOT NULL,
    latest text NOT NULL
);
CREATE TABLE public.members (
    user_id bigint NOT NULL,
    project text NOT NULL,
    is_owner boolean NOT NULL,
    name text NOT NULL,
    added_at double precision NOT NULL
);
CREATE TABLE public.messages (
    id bigint NOT NULL,
    digest text NOT NULL,
    last_event bigint NOT NULL,
    size bigint NOT NULL,
    body text NOT NULL
);
CREATE SEQUENCE public.messages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.messages_id_seq OWNED BY public.messages.id;
CREATE TABLE public.notices (
    chat text NOT NULL,
    thread bigint NOT NULL,
    kind text NOT NULL,
    amount bigint NOT NULL,
    due_at double precision NOT NULL
);
CREATE TABLE public.occurrences (
    event bigint NOT NULL,
    issue bigint NOT NULL,
    run bigint NOT NULL,
    nth bigint NOT NULL,
    is_back boolean NOT NULL
);
CREATE TABLE public.outbox (
    chat text NOT NULL,
    thread bigint NOT NULL,
    rank bigint NOT NULL,
    event bigint NOT NULL,
    number bigint NOT NULL,
    run bigint NOT NULL,
    at double precision NOT NULL
);
CREATE TABLE public.progress (
    run bigint NOT NULL,
    calls bytea
);
CREATE TABLE public.runs (
    number bigint NOT NULL,
    project text NOT NULL,
    run_id text,
    started double precision NOT NULL,
    latest double precision NOT NULL,
    first_heard double precision NOT NULL,
    last_heard double precision NOT NULL,
    name text NOT NULL,
    status text NOT NULL,
    ended double precision,
    calls bigint NOT NULL,
    failed bigint NOT NULL,
    running bigint NOT NULL,
    tokens double precision,
    cost_usd double precision,
    last_event bigint NOT NULL,
    last_failure bigint,
    over_cost boolean NOT NULL,
    over_tokens boolean NOT NULL,
    stall_alert_at double precision NOT NULL,
    input_tokens double precision,
    output_tokens double precision,
    estimated_usd double precision,
    cost_is_estimate boolean DEFAULT false NOT NULL,
    cost_is_partial boolean DEFAULT false NOT NULL
);
CREATE TABLE public.sequence (
    last_event bigint NOT NULL,
    last_number bigint NOT NULL,
    stored_bytes bigint NOT NULL
);
CREATE TABLE public.signs (
    run bigint NOT NULL,
    at double precision NOT NULL,
    lost_at double precision
);
CREATE TABLE public.state (
    name text NOT NULL,
    value text NOT NULL,
    expires_at double precision
);
CREATE TABLE public.subscriptions (
    chat text NOT NULL,
    thread bigint NOT NULL,
    project text NOT NULL,
    added_by bigint
);
CREATE TABLE public.traces (
    key text NOT NULL,
    version text NOT NULL,
    due_at double precision,
    expires_at double precision NOT NULL,
    size bigint NOT NULL,
    state text NOT NULL
);
CREATE TABLE public.turns (
    event bigint NOT NULL,
    run bigint NOT NULL,
    call_id text NOT NULL,
    agent text NOT NULL,
    base bigint,
    input_size bigint NOT NULL,
    news_size bigint NOT NULL,
    other_size bigint NOT NULL,
    layout text NOT NULL
);
CREATE TABLE public.workloads (
    id bigint NOT NULL,
    project text NOT NULL,
    name text NOT NULL,
    since double precision NOT NULL,
    last double precision NOT NULL,
    runs bigint NOT NULL,
    failed bigint NOT NULL,
    last_run bigint NOT NULL,
    last_failure bigint,
    recent text NOT NULL
);
ALTER TABLE ONLY public.messages ALTER COLUMN id SET DEFAULT nextval('public.messages_id_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0004');
INSERT INTO public.branches VALUES (1, '', 2, 0, 0, 1798700330.852416, 932359300, 1, 1798700330.8499305);
INSERT INTO public.branches VALUES (19, '', 5, 1, 1, 1798700331.7018032, 358979262, 1, 0);
INSERT INTO public.branches VALUES (28, '0000000000000002', 1, 0, 0, 1798700332.1744268, 1080824071, 1, 1000000099.996);
INSERT INTO public.calls VALUES (1, 1, 'default', 'run', 'running', 1798700330.8499305, NULL, '', 'support', '', 'Find my order', '', NULL, 1, NULL, 2923584425, NULL, 1798700330.8499305);
INSERT INTO public.calls VALUES (2, 1, 'default', 'model_call', 'ok', 1798700330.8499305, 'm0', '', 'gpt-4o', '', '', '', NULL, NULL, 2, NULL, NULL, 1798700330.8499305);
INSERT INTO public.calls VALUES (3, 1, 'default', 'tool_call', 'ok', 1798700330.8499305, 'c0', '', 'search', '', 'A7', '', NULL, NULL, 3, 4015019324, NULL, 1798700330.8499305);
INSERT INTO public.calls VALUES (4, 1, 'default', 'model_call', 'ok', 1798700330.8499305, 'm1', '', 'gpt-4o', '', '', '', NULL, NULL, 4, NULL, NULL, 1798700330.8499305);
INSERT INTO public.calls VALUES (5, 1, 'default', 'tool_call', 'ok', 1798700330.8499305, 'c1', '', 'search', '', 'a7', '', NULL, NULL, 5, 3609007068, NULL, 1798700330.8499305);
INSERT INTO public.calls VALUES (6, 1, 'default', 'digest', 'ok', 1798700330.8499305, NULL, '', '', 'support', '', '', NULL, NULL, 6, NULL, NULL, 1798700330.8499305);
INSERT INTO public.calls VALUES (8, 7, 'shop', 'digest', 'error', 1798700330.8813148, NULL, '', '', 'add_up', '', 'KeyError: ''total''', NULL, NULL, 7, NULL, NULL, 1798700330.8813148);
INSERT INTO public.calls VALUES (10, 9, 'shop', 'digest', 'error', 1798700330.8813148, NULL, '', '', 'add_up', '', 'KeyError: ''total''', NULL, NULL, 8, NULL, NULL, 1798700330.8813148);
INSERT INTO public.calls VALUES (12, 11, 'shop', 'digest', 'error', 1798700331.2085233, NULL, '', '', 'refund', '', 'ValueError: invalid literal for int() with base 10: ''ten''', NULL, NULL, 9, NULL, NULL, 1798700331.2085233);
INSERT INTO public.calls VALUES (14, 13, 'shop', 'digest', 'error', 1798700331.2085233, NULL, '', '', 'refund', '', 'ValueError: invalid literal for int() with base 10: ''ten''', NULL, NULL, 10, NULL, NULL, 1798700331.2085233);
INSERT INTO public.calls VALUES (16, 15, 'shop', 'digest', 'error', 1798700331.5086536, NULL, '', '', 'share', '', 'ZeroDivisionError: division by zero', NULL, NULL, 11, NULL, NULL, 1798700331.5086536);
INSERT INTO public.calls VALUES (18, 17, 'shop', 'digest', 'error', 1798700331.5086536, NULL, '', '', 'share', '', 'ZeroDivisionError: division by zero', NULL, NULL, 12, NULL, NULL, 1798700331.5086536);
INSERT INTO public.calls VALUES (19, 19, 'default', 'run', 'running', 1798700331.7004132, NULL, '', 'indexer', '', '', '', NULL, 13, NULL, NULL, NULL, 1798700331.7004132);
INSERT INTO public.calls VALUES (20, 19, 'default', 'mcp_call', 'ok', 1798700331.7004132, '0', '', 'fs:read', '', '/src/0.py', '', 12, 14, 15, 3802623326, NULL, 1798700331.7004132);
INSERT INTO public.calls VALUES (21, 19, 'default', 'mcp_call', 'ok', 1798700331.7004132, '1', '', 'fs:read', '', '/src/1.py', '', 12, 16, 17, 3754378478, NULL, 1798700331.7004132);
INSERT INTO public.calls VALUES (22, 19, 'default', 'mcp_call', 'ok', 1798700331.7004132, '2', '', 'fs:read', '', '/src/2.py', '', 12, 18, 19, 2556902974, NULL, 1798700331.7004132);
INSERT INTO public.calls VALUES (23, 19, 'default', 'mcp_call', 'error', 1798700331.6884131, 'bad', '', 'fs:read', '', '', 'no file', 12, NULL, 20, NULL, NULL, 1798700331.7004132);
INSERT INTO public.calls VALUES (24, 19, 'default', 'mcp_call', 'running', 1798700331.7004132, 'open', '', 'fs:read', '', '/src/open.py', '', NULL, 21, NULL, 3070756018, 1798700331.7018032, 1798700331.7004132);
INSERT INTO public.calls VALUES (25, -22, 'bank', 'note', 'ok', 1798700332.151298, NULL, '', 'note', '', 'left waiting', '', NULL, NULL, 22, 2407189777, NULL, 1798700332.151298);
INSERT INTO public.calls VALUES (27, 26, 'bank', 'digest', 'ok', 1798700332.151298, NULL, '', '', 'release-bot', '', '', NULL, NULL, 23, NULL, NULL, 1798700332.151298);
INSERT INTO public.calls VALUES (29, 28, 'default', 'model_call', 'ok', 1000000000.0040001, '0000000000000004', '0000000000000002', 'span', 'Triage', '', '', 99992, NULL, 24, NULL, NULL, 1000000000.0040001);
INSERT INTO public.calls VALUES (30, 28, 'default', 'tool_call', 'ok', 1000000000.003, '0000000000000003', '0000000000000002', 'search', 'Triage', '', '', 99994, NULL, 25, NULL, NULL, 1000000099.997);
INSERT INTO public.cards VALUES ('2', 0, 7, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('1', 0, 7, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('2', 0, 9, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('1', 0, 1, 0, NULL, NULL, 'run', 2);
INSERT INTO public.cards VALUES ('1', 0, 9, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('2', 0, 11, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('1', 0, 11, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('2', 0, 13, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('1', 0, 13, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('2', 0, 15, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('1', 0, 15, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('2', 0, 17, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('1', 0, 17, 0, NULL, NULL, 'run', 1);
INSERT INTO public.cards VALUES ('1', 0, 19, 0, NULL, NULL, 'run', 1);
INSERT INTO public.chats VALUES ('-100500', NULL, 0, false, '', 0, '[1798700330.695998]');
INSERT INTO public.chats VALUES ('1', NULL, 0, false, '', 0, '[1798700330.6526682, 1798700330.723977, 1798700330.7908614, 1798700330.843999, 1798700330.933222, 1798700330.9960556, 1798700331.0384526, 1798700331.0593464, 1798700331.1110585, 1798700331.155211, 1798700331.20586, 1798700331.294306, 1798700331.3387945, 1798700331.4176178, 1798700331.4636676, 1798700331.5033178, 1798700331.609932, 1798700331.6522033, 1798700331.7474403, 1798700331.8023667, 1798700331.8443198, 1798700331.8612216, 1798700331.8841033, 1798700331.9131386, 1798700331.9308038, 1798700331.9528334, 1798700331.9759135, 1798700332.0073211]');
INSERT INTO public.chats VALUES ('2', NULL, 0, false, '', 0, '[1798700330.7734895, 1798700330.9930873, 1798700331.0171835, 1798700331.2935338, 1798700331.3176374, 1798700331.605061, 1798700331.6304824]');
INSERT INTO public.destinations VALUES ('2', 0, NULL, NULL, 0, '[]', false, '{"good": [], "news": [[1798700330.8842556, "add_up"], [1798700331.2113085, "refund"], [1798700331.5100956, "share"]], "late_at": 0, "quiet": {"repeat": 3}, "quiet_since": 1798700330.8842556}');
INSERT INTO public.destinations VALUES ('1', 0, NULL, NULL, 0, '[]', false, '{"good": [1798700330.852416, 1798700332.1528256], "news": [[1798700330.8842556, "add_up"], [1798700331.2113085, "refund"], [1798700331.5100956, "share"]], "late_at": 0, "quiet": {"repeat": 3}, "quiet_since": 1798700330.8842556}');
INSERT INTO public.destinations VALUES ('-100500', 0, NULL, NULL, 0, '[]', false, '{"good": [1798700332.1528256], "news": [], "late_at": 0, "quiet": {}, "quiet_since": 0}');
INSERT INTO public.events VALUES (1, 1, 1, 'default', NULL, false, 1798700330.852416, 533, '{"kind":"run","status":"running","time":1798700330.8499305,"project":"default","run_id":"r","name":"support","input":"Find my order"}');
INSERT INTO public.events VALUES (2, 2, 1, 'default', NULL, false, 1798700330.852416, 575, '{"kind":"model_call","status":"ok","time":1798700330.8499305,"project":"default","run_id":"r","call_id":"m0","model":"gpt-4o","usage":{"input_tokens":1000,"output_tokens":50}}');
INSERT INTO public.events VALUES (3, 3, 1, 'default', NULL, false, 1798700330.852416, 564, '{"kind":"tool_call","status":"ok","time":1798700330.8499305,"project":"default","run_id":"r","call_id":"c0","name":"search","input":{"q":"A7"},"output":"not found"}');
INSERT INTO public.events VALUES (4, 4, 1, 'default', NULL, false, 1798700330.852416, 575, '{"kind":"model_call","status":"ok","time":1798700330.8499305,"project":"default","run_id":"r","call_id":"m1","model":"gpt-4o","usage":{"input_tokens":1000,"output_tokens":50}}');
INSERT INTO public.events VALUES (5, 5, 1, 'default', NULL, false, 1798700330.852416, 562, '{"kind":"tool_call","status":"ok","time":1798700330.8499305,"project":"default","run_id":"r","call_id":"c1","name":"search","input":{"q":"a7"},"output":"shipped"}');
INSERT INTO public.events VALUES (6, 6, 1, 'default', NULL, false, 1798700330.852416, 535, '{"kind":"digest","status":"ok","time":1798700330.8499305,"project":"default","run_id":"r","agent":"support","output":"It has shipped."}');
INSERT INTO public.events VALUES (7, 8, 7, 'shop', NULL, false, 1798700330.8842556, 847, '{"kind":"digest","status":"error","time":1798700330.8813148,"project":"shop","run_id":"add_up","agent":"add_up","error":{"type":"KeyError","message":"''total''","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 3, in add_up\n    return order[\"total\"]\n           ~~~~~^^^^^^^^^\nKeyError: ''total''\n"},"output":null}');
INSERT INTO public.events VALUES (8, 10, 9, 'shop', NULL, false, 1798700330.8842556, 853, '{"kind":"digest","status":"error","time":1798700330.8813148,"project":"shop","run_id":"add_up again","agent":"add_up","error":{"type":"KeyError","message":"''total''","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 3, in add_up\n    return order[\"total\"]\n           ~~~~~^^^^^^^^^\nKeyError: ''total''\n"},"output":null}');
INSERT INTO public.events VALUES (9, 12, 11, 'shop', NULL, false, 1798700331.2113085, 1164, '{"kind":"digest","status":"error","time":1798700331.2085233,"project":"shop","run_id":"refund","agent":"refund","error":{"type":"RuntimeError","message":"the refund failed","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 7, in refund\n    return int(order[\"amount\"])\n           ^^^^^^^^^^^^^^^^^^^^\nValueError: invalid literal for int() with base 10: ''ten''\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 9, in refund\n    raise RuntimeError(\"the refund failed\") from error\nRuntimeError: the refund failed\n"},"output":null}');
INSERT INTO public.events VALUES (10, 14, 13, 'shop', NULL, false, 1798700331.2113085, 1170, '{"kind":"digest","status":"error","time":1798700331.2085233,"project":"shop","run_id":"refund again","agent":"refund","error":{"type":"RuntimeError","message":"the refund failed","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 7, in refund\n    return int(order[\"amount\"])\n           ^^^^^^^^^^^^^^^^^^^^\nValueError: invalid literal for int() with base 10: ''ten''\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 9, in refund\n    raise RuntimeError(\"the refund failed\") from error\nRuntimeError: the refund failed\n"},"output":null}');
INSERT INTO public.events VALUES (11, 16, 15, 'shop', NULL, false, 1798700331.5100956, 893, '{"kind":"digest","status":"error","time":1798700331.5086536,"project":"shop","run_id":"share","agent":"share","error":{"type":"ZeroDivisionError","message":"division by zero","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 12, in share\n    return 10 / order[\"people\"]\n           ~~~^~~~~~~~~~~~~~~~~\nZeroDivisionError: division by zero\n"},"output":null}');
INSERT INTO public.events VALUES (12, 18, 17, 'shop', NULL, false, 1798700331.5100956, 899, '{"kind":"digest","status":"error","time":1798700331.5086536,"project":"shop","run_id":"share again","agent":"share","error":{"type":"ZeroDivisionError","message":"division by zero","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 12, in share\n    return 10 / order[\"people\"]\n           ~~~^~~~~~~~~~~~~~~~~\nZeroDivisionError: division by zero\n"},"output":null}');
INSERT INTO public.events VALUES (13, 19, 19, 'default', NULL, false, 1798700331.7018032, 512, '{"kind":"run","status":"running","time":1798700331.7004132,"project":"default","run_id":"live","name":"indexer"}');
INSERT INTO public.events VALUES (14, 20, 19, 'default', NULL, false, 1798700331.7018032, 571, '{"kind":"mcp_call","status":"running","time":1798700331.7004132,"project":"default","run_id":"live","call_id":"0","name":"read","server":"fs","input":{"path":"/src/0.py"}}');
INSERT INTO public.events VALUES (15, 20, 19, 'default', NULL, false, 1798700331.7018032, 570, '{"kind":"mcp_call","status":"ok","time":1798700331.7004132,"project":"default","run_id":"live","call_id":"0","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (16, 21, 19, 'default', NULL, false, 1798700331.7018032, 571, '{"kind":"mcp_call","status":"running","time":1798700331.7004132,"project":"default","run_id":"live","call_id":"1","name":"read","server":"fs","input":{"path":"/src/1.py"}}');
INSERT INTO public.events VALUES (17, 21, 19, 'default', NULL, false, 1798700331.7018032, 570, '{"kind":"mcp_call","status":"ok","time":1798700331.7004132,"project":"default","run_id":"live","call_id":"1","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (18, 22, 19, 'default', NULL, false, 1798700331.7018032, 571, '{"kind":"mcp_call","status":"running","time":1798700331.7004132,"project":"default","run_id":"live","call_id":"2","name":"read","server":"fs","input":{"path":"/src/2.py"}}');
INSERT INTO public.events VALUES (19, 22, 19, 'default', NULL, false, 1798700331.7018032, 570, '{"kind":"mcp_call","status":"ok","time":1798700331.7004132,"project":"default","run_id":"live","call_id":"2","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (20, 23, 19, 'default', NULL, false, 1798700331.7018032, 577, '{"kind":"mcp_call","status":"error","time":1798700331.7004132,"project":"default","run_id":"live","call_id":"bad","name":"read","server":"fs","duration_ms":12,"error":"no file"}');
INSERT INTO public.events VALUES (21, 24, 19, 'default', NULL, false, 1798700331.7018032, 577, '{"kind":"mcp_call","status":"running","time":1798700331.7004132,"project":"default","run_id":"live","call_id":"open","name":"read","server":"fs","input":{"path":"/src/open.py"}}');
INSERT INTO public.events VALUES (22, 25, -22, 'bank', NULL, false, 1798700332.1528256, 508, '{"kind":"note","status":"ok","time":1798700332.151298,"project":"bank","name":"note","input":"left waiting"}');
INSERT INTO public.events VALUES (23, 27, 26, 'bank', NULL, false, 1798700332.1528256, 537, '{"kind":"digest","status":"ok","time":1798700332.151298,"project":"bank","run_id":"books","agent":"release-bot","output":"Books closed."}');
INSERT INTO public.events VALUES (24, 29, 28, 'default', 'otlp:abababababababababababababababab:0000000000000004', false, 1798700332.1744268, 729, '{"kind":"model_call","status":"ok","time":1000000099.996,"project":"default","event_id":"otlp:abababababababababababababababab:0000000000000004","run_id":"abababababababababababababababab","call_id":"0000000000000004","parent_id":"0000000000000002","name":"span","agent":"Triage","duration_ms":99992.0,"usage":{"input_tokens":7}}');
INSERT INTO public.events VALUES (25, 30, 28, 'default', 'otlp:abababababababababababababababab:0000000000000003', false, 1798700332.1744268, 703, '{"kind":"tool_call","status":"ok","time":1000000099.997,"project":"default","event_id":"otlp:abababababababababababababababab:0000000000000003","run_id":"abababababababababababababababab","call_id":"0000000000000003","parent_id":"0000000000000002","name":"search","agent":"Triage","duration_ms":99994.0}');
INSERT INTO public.expectations VALUES ('1', 0, 417243096381265, 'nightly report', 86400, 1798795370.8016825, NULL, false);
INSERT INTO public.hits VALUES (7, 547189941172489, 7, 8, 1798700330.8842556);
INSERT INTO public.hits VALUES (9, 547189941172489, 8, 10, 1798700330.8842556);
INSERT INTO public.hits VALUES (11, 393566437760591, 9, 12, 1798700331.2113085);
INSERT INTO public.hits VALUES (13, 393566437760591, 10, 14, 1798700331.2113085);
INSERT INTO public.hits VALUES (15, 516767830995801, 11, 16, 1798700331.5100956);
INSERT INTO public.hits VALUES (17, 516767830995801, 12, 18, 1798700331.5100956);
INSERT INTO public.hits VALUES (19, 480890831587689, 20, 23, 1798700331.7018032);
INSERT INTO public.invites VALUES ('7488cc39cf5980a349991967632384278628d1dd444153c813b6733e74ce4ade', 'shop', false, 1, 1798786730.7854486);
INSERT INTO public.issues VALUES (547189941172489, 'shop', 'run', 'add_up', 'KeyError: ''total''', 1798700330.8813148, 1798700330.8813148, 'ignored', 2, 2, 8, '10 8');
INSERT INTO public.issues VALUES (393566437760591, 'shop', 'run', 'refund', 'ValueError: invalid literal for int() with base 10: ''ten''', 1798700331.2085233, 1798700331.2085233, 'resolved', 2, 2, 10, '14 12');
INSERT INTO public.issues VALUES (516767830995801, 'shop', 'run', 'share', 'ZeroDivisionError: division by zero', 1798700331.5086536, 1798700331.5086536, 'open', 2, 2, 12, '18 16');
INSERT INTO public.issues VALUES (480890831587689, 'default', 'call', 'fs:read', 'no file', 1798700331.7004132, 1798700331.7004132, 'open', 1, 1, 20, '23');
INSERT INTO public.members VALUES (2, 'shop', false, 'User 2', 1798700330.7403162);
INSERT INTO public.messages VALUES (1, '8e6f6e8b4f087afabc5fc8e2dec20461', 2, 39, '{"role":"system","content":"Be brief."}');
INSERT INTO public.messages VALUES (2, 'a5631c4fabca6210704cdef0970e410d', 2, 41, '{"role":"user","content":"Find my order"}');
INSERT INTO public.messages VALUES (4, 'f1b4c07e94b9a3d5ce88cfd592c0151d', 4, 57, '{"role":"tool","tool_call_id":"c0","content":"not found"}');
INSERT INTO public.messages VALUES (5, '8b1f36388e1d3de34a5425d078194edb', 4, 109, '{"role":"assistant","content":"Once more.","tool_calls":[{"id":"c1","name":"search","arguments":{"q":"a7"}}]}');
INSERT INTO public.messages VALUES (3, 'bfd26725f12b4be1543285c6b98cb2a3', 4, 107, '{"role":"assistant","content":"Looking.","tool_calls":[{"id":"c0","name":"search","arguments":{"q":"A7"}}]}');
INSERT INTO public.occurrences VALUES (7, 547189941172489, 7, 1, false);
INSERT INTO public.occurrences VALUES (8, 547189941172489, 9, 2, false);
INSERT INTO public.occurrences VALUES (9, 393566437760591, 11, 1, false);
INSERT INTO public.occurrences VALUES (10, 393566437760591, 13, 2, false);
INSERT INTO public.occurrences VALUES (11, 516767830995801, 15, 1, false);
INSERT INTO public.occurrences VALUES (12, 516767830995801, 17, 2, false);
INSERT INTO public.occurrences VALUES (20, 480890831587689, 19, 1, false);
INSERT INTO public.outbox VALUES ('1', 0, 3, 22, 25, -22, 1798700332.1528256);
INSERT INTO public.outbox VALUES ('-100500', 0, 3, 22, 25, -22, 1798700332.1528256);
INSERT INTO public.outbox VALUES ('1', 0, 0, 23, 27, 26, 1798700332.1528256);
INSERT INTO public.outbox VALUES ('-100500', 0, 0, 23, 27, 26, 1798700332.1528256);
INSERT INTO public.outbox VALUES ('1', 0, 3, 25, 30, 28, 1798700332.1744268);
INSERT INTO public.progress VALUES (19, '\xcc699b9f000000002f2ae9ef000000007e2e6cc300000000be966515000000000000000000000000000000000000000000000000000000006949311f5eb50100');
INSERT INTO public.progress VALUES (28, '\x3539cb57000000000000000000000000');
INSERT INTO public.runs VALUES (1, 'default', 'r', 1798700330.8499305, 1798700330.8499305, 1798700330.852416, 1798700330.852416, 'support', 'ok', 1798700330.8499305, 2, 0, 0, 2100, 0.006, 6, NULL, false, false, 0, 2000, 100, 0.006, true, false);
INSERT INTO public.runs VALUES (7, 'shop', 'add_up', 1798700330.8813148, 1798700330.8813148, 1798700330.8842556, 1798700330.8842556, 'add_up', 'error', 1798700330.8813148, 0, 0, 0, NULL, NULL, 7, NULL, false, false, 0, NULL, NULL, NULL, false, false);
INSERT INTO public.runs VALUES (9, 'shop', 'add_up again', 1798700330.8813148, 1798700330.8813148, 1798700330.8842556, 1798700330.8842556, 'add_up', 'error', 1798700330.8813148, 0, 0, 0, NULL, NULL, 8, NULL, false, false, 0, NULL, NULL, NULL, false, false);
INSERT INTO public.runs VALUES (11, 'shop', 'refund', 1798700331.2085233, 1798700331.2085233, 1798700331.2113085, 1798700331.2113085, 'refund', 'error', 1798700331.2085233, 0, 0, 0, NULL, NULL, 9, NULL, false, false, 0, NULL, NULL, NULL, false, false);
INSERT INTO public.runs VALUES (13, 'shop', 'refund again', 1798700331.2085233, 1798700331.2085233, 1798700331.2113085, 1798700331.2113085, 'refund', 'error', 1798700331.2085233, 0, 0, 0, NULL, NULL, 10, NULL, false, false, 0, NULL, NULL, NULL, false, false);
INSERT INTO public.runs VALUES (15, 'shop', 'share', 1798700331.5086536, 1798700331.5086536, 1798700331.5100956, 1798700331.5100956, 'share', 'error', 1798700331.5086536, 0, 0, 0, NULL, NULL, 11, NULL, false, false, 0, NULL, NULL, NULL, false, false);
INSERT INTO public.runs VALUES (17, 'shop', 'share again', 1798700331.5086536, 1798700331.5086536, 1798700331.5100956, 1798700331.5100956, 'share', 'error', 1798700331.5086536, 0, 0, 0, NULL, NULL, 12, NULL, false, false, 0, NULL, NULL, NULL, false, false);
INSERT INTO public.runs VALUES (19, 'default', 'live', 1798700331.6884131, 1798700331.7004132, 1798700331.7018032, 1798700331.7018032, 'indexer', 'running', NULL, 5, 1, 1, NULL, NULL, 21, 23, false, false, 0, NULL, NULL, NULL, false, false);
INSERT INTO public.runs VALUES (-22, 'bank', '', 1798700332.151298, 1798700332.151298, 1798700332.1528256, 1798700332.1528256, '', 'running', NULL, 0, 0, 0, NULL, NULL, 22, NULL, false, false, 0, NULL, NULL, NULL, false, false);
INSERT INTO public.runs VALUES (26, 'bank', 'books', 1798700332.151298, 1798700332.151298, 1798700332.1528256, 1798700332.1528256, 'release-bot', 'ok', 1798700332.151298, 0, 0, 0, NULL, NULL, 23, NULL, false, false, 0, NULL, NULL, NULL, false, false);
INSERT INTO public.runs VALUES (28, 'default', 'abababababababababababababababab', 1000000000.003, 1000000099.997, 1798700332.1744268, 1798700332.1744268, '', 'running', NULL, 1, 0, 0, 7, NULL, 25, NULL, false, false, 0, 7, 0, NULL, false, true);
INSERT INTO public.sequence VALUES (25, 30, 18076);
INSERT INTO public.signs VALUES (19, 1798700331.7490618, NULL);
INSERT INTO public.state VALUES ('polling offset 1234567890', '22', 1798786731.979934);
INSERT INTO public.subscriptions VALUES ('1', 0, '', 1);
INSERT INTO public.subscriptions VALUES ('-100500', 0, 'bank', 1);
INSERT INTO public.subscriptions VALUES ('2', 0, 'shop', 2);
INSERT INTO public.traces VALUES ('1278f0bd83d416262309a9b4c6b5ba79', 'f8a457da635b47bfb50140d9d998b66f', 1798700347.1693492, 1798786732.1693354, 1509, '{"project":"default","id":"abababababababababababababababab","run_id":"abababababababababababababababab","deliver":true,"parts":1,"due_at":1798700347.1693492,"steps":[{"id":"0000000000000004","parent":"0000000000000002","start":1000000000004000000,"end":1000000099996000000,"role":"model","event":{"kind":"model_call","status":"ok","time":0.0,"project":"default","run_id":"abababababababababababababababab","call_id":"0000000000000004","parent_id":"0000000000000002","name":"span","agent":"Triage","usage":{"input_tokens":7}},"is_bare":true,"is_last_word":true,"heard":1798700332.1693492,"is_sent":true},{"id":"0000000000000003","parent":"0000000000000002","start":1000000000003000000,"end":1000000099997000000,"role":"tool","event":{"kind":"tool_call","status":"ok","time":0.0,"project":"default","run_id":"abababababababababababababababab","call_id":"0000000000000003","parent_id":"0000000000000002","name":"search","agent":"Triage"},"is_bare":true,"heard":1798700332.1693492,"is_sent":true,"is_spent":true},{"id":"0000000000000002","parent":"0000000000000001","start":1000000000002000000,"end":1000000099998000000,"role":"agent","event":{"kind":"agent_call","status":"ok","time":0.0,"project":"default","name":"Triage","output":"Done."},"result_hash":23567903,"answer":"Done.","heard":1798700332.1693492}]}');
INSERT INTO public.turns VALUES (2, 1, 'm0', '
', NULL, 82, 82, 108, '{"added":[1,2],"news":[1,2],"output":3}');
INSERT INTO public.turns VALUES (4, 1, 'm1', '
', 2, 248, 166, 110, '{"kept":2,"added":[3,4],"news":[3,4],"output":5}');
INSERT INTO public.workloads VALUES (491520554364315, 'default', 'support', 1798700330.852416, 1798700330.852416, 1, 0, 1, NULL, '[[1, 1798700330.852416, false]]');
INSERT INTO public.workloads VALUES (439022420282348, 'shop', 'add_up', 1798700330.8842556, 1798700330.8842556, 2, 2, 9, 10, '[[7, 1798700330.8842556, true], [9, 1798700330.8842556, true]]');
INSERT INTO public.workloads VALUES (318382355919995, 'shop', 'refund', 1798700331.2113085, 1798700331.2113085, 2, 2, 13, 14, '[[11, 1798700331.2113085, true], [13, 1798700331.2113085, true]]');
INSERT INTO public.workloads VALUES (496079777122991, 'shop', 'share', 1798700331.5100956, 1798700331.5100956, 2, 2, 17, 18, '[[15, 1798700331.5100956, true], [17, 1798700331.5100956, true]]');
INSERT INTO public.workloads VALUES (305237288132267, 'bank', 'release-bot', 1798700332.1528256, 1798700332.1528256, 1, 0, 26, NULL, '[[26, 1798700332.1528256, false]]');
SELECT pg_catalog.setval('public.messages_id_seq', 5, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.branches
    ADD CONSTRAINT branches_pkey PRIMARY KEY (run, parent_id);
ALTER TABLE ONLY public.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.cards
    ADD CONSTRAINT cards_pkey PRIMARY KEY (chat, thread, run);
ALTER TABLE ONLY public.chats
    ADD CONSTRAINT chats_pkey PRIMARY KEY (chat);
ALTER TABLE ONLY public.destinations
    ADD CONSTRAINT destinations_pkey PRIMARY KEY (chat, thread);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.expectations
    ADD CONSTRAINT expectations_pkey PRIMARY KEY (chat, thread, id);
ALTER TABLE ONLY public.hits
    ADD CONSTRAINT hits_pkey PRIMARY KEY (run, issue);
ALTER TABLE ONLY public.invites
    ADD CONSTRAINT invites_pkey PRIMARY KEY (code_hash);
ALTER TABLE ONLY public.issues
    ADD CONSTRAINT issues_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (user_id, project);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (chat, thread, kind);
ALTER TABLE ONLY public.occurrences
    ADD CONSTRAINT occurrences_pkey PRIMARY KEY (event);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (chat, thread, rank, event);
ALTER TABLE ONLY public.progress
    ADD CONSTRAINT progress_pkey PRIMARY KEY (run);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.signs
    ADD CONSTRAINT signs_pkey PRIMARY KEY (run);
ALTER TABLE ONLY public.state
    ADD CONSTRAINT state_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (chat, thread, project);
ALTER TABLE ONLY public.traces
    ADD CONSTRAINT traces_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (event);
ALTER TABLE ONLY public.workloads
    ADD CONSTRAINT workloads_pkey PRIMARY KEY (id);
CREATE INDEX agent_calls ON public.calls USING btree (run, number) WHERE (kind = 'agent_call'::text);
CREATE INDEX calls_of_run ON public.calls USING btree (run, call_id);
CREATE INDEX cards_of_run ON public.cards USING btree (run);
CREATE INDEX due_cards ON public.cards USING btree (chat, thread, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX events_of_call ON public.events USING btree (number);
CREATE INDEX events_of_project ON public.events USING btree (project, id);
CREATE UNIQUE INDEX events_once ON public.events USING btree (project, event_id) WHERE (event_id IS NOT NULL);
CREATE INDEX failed_calls ON public.calls USING btree (number) WHERE (status = 'error'::text);
CREATE INDEX failed_calls_by_label ON public.calls USING btree (label, number) WHERE (status = 'error'::text);
CREATE INDEX failed_calls_by_time ON public.calls USING btree (started) WHERE (status = 'error'::text);
CREATE INDEX failed_calls_of_project ON public.calls USING btree (project, number) WHERE (status = 'error'::text);
CREATE INDEX failed_calls_of_run ON public.calls USING btree (run, number) WHERE (status = 'error'::text);
CREATE INDEX failed_runs ON public.runs USING btree (number) WHERE (status = ANY (ARRAY['error'::text, 'lost'::text]));
CREATE INDEX failed_runs_by_name ON public.runs USING btree (name, number) WHERE (status = ANY (ARRAY['error'::text, 'lost'::text]));
CREATE INDEX failed_runs_of_project ON public.runs USING btree (project, number) WHERE (status = ANY (ARRAY['error'::text, 'lost'::text]));
CREATE INDEX ix_messages_last_event ON public.messages USING btree (last_event);
CREATE INDEX model_steps ON public.calls USING btree (run, place, number) WHERE (kind = 'model_call'::text);
CREATE INDEX running_calls ON public.calls USING btree (run, number) WHERE (status = 'running'::text);
CREATE UNIQUE INDEX runs_by_id ON public.runs USING btree (project, run_id);
CREATE INDEX runs_by_name ON public.runs USING btree (name, number);
CREATE INDEX runs_of_project ON public.runs USING btree (project, number);
CREATE INDEX runs_with_failures ON public.runs USING btree (name, number) WHERE (failed > 0);
CREATE INDEX steps ON public.calls USING btree (run, place, number);
CREATE INDEX traces_due ON public.traces USING btree (due_at);
CREATE INDEX traces_expiring ON public.traces USING btree (expires_at, size);
CREATE INDEX turns_by_base ON public.turns USING btree (base, event);
CREATE INDEX turns_of_agent ON public.turns USING btree (run, agent, event);
CREATE INDEX turns_of_call ON public.turns USING btree (run, call_id, event);
CREATE INDEX turns_of_run ON public.turns USING btree (run, event);
CREATE INDEX watched_calls ON public.calls USING btree (watched_since) WHERE (watched_since IS NOT NULL);
