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
    repeats bigint NOT NULL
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
    watched_since double precision
);
CREATE TABLE public.cards (
    chat text NOT NULL,
    thread bigint NOT NULL,
    run bigint NOT NULL,
    version bigint NOT NULL,
    message_id bigint,
    due_at double precision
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
    topic_gone boolean DEFAULT false NOT NULL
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
CREATE TABLE public.invites (
    code_hash text NOT NULL,
    project text NOT NULL,
    makes_owner boolean NOT NULL,
    created_by bigint,
    expires_at double precision NOT NULL
);
CREATE TABLE public.members (
    user_id bigint NOT NULL,
    project text NOT NULL,
    is_owner boolean NOT NULL,
    name text NOT NULL,
    added_at double precision NOT NULL
);
CREATE TABLE public.notices (
    chat text NOT NULL,
    thread bigint NOT NULL,
    kind text NOT NULL,
    amount bigint NOT NULL,
    due_at double precision NOT NULL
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
    stall_alert_at double precision NOT NULL
);
CREATE TABLE public.sequence (
    last_event bigint NOT NULL,
    last_number bigint NOT NULL,
    stored_bytes bigint NOT NULL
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
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.branches VALUES (1, '', 17, 1, 0, 1798207489.4371276, 2721203144, 1);
INSERT INTO public.branches VALUES (21, '', 1, 0, 1, 1798207490.9421496, 0, 0);
INSERT INTO public.calls VALUES (1, 1, 'shop', 'run', 'running', 1798207489.436006, NULL, '', 'nightly', '', 'Sum up.', '', NULL, 1, NULL, 3348531216, NULL);
INSERT INTO public.calls VALUES (2, 1, 'shop', 'agent_call', 'ok', 1798207489.436006, 'Clerk', '', 'Clerk', '', '', '', NULL, NULL, 3, NULL, NULL);
INSERT INTO public.calls VALUES (3, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '0', '', 'fs:read', '', '/src/0.py', '', 12, 4, 5, 3802623326, NULL);
INSERT INTO public.calls VALUES (4, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '1', '', 'fs:read', '', '/src/1.py', '', 12, 6, 7, 3754378478, NULL);
INSERT INTO public.calls VALUES (5, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '2', '', 'fs:read', '', '/src/2.py', '', 12, 8, 9, 2556902974, NULL);
INSERT INTO public.calls VALUES (6, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '3', '', 'fs:read', '', '/src/3.py', '', 12, 10, 11, 2768705422, NULL);
INSERT INTO public.calls VALUES (7, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '4', '', 'fs:read', '', '/src/4.py', '', 12, 12, 13, 388483998, NULL);
INSERT INTO public.calls VALUES (8, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '5', '', 'fs:read', '', '/src/5.py', '', 12, 14, 15, 709354030, NULL);
INSERT INTO public.calls VALUES (9, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '6', '', 'fs:read', '', '/src/6.py', '', 12, 16, 17, 1843894526, NULL);
INSERT INTO public.calls VALUES (10, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '7', '', 'fs:read', '', '/src/7.py', '', 12, 18, 19, 1351070030, NULL);
INSERT INTO public.calls VALUES (11, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '8', '', 'fs:read', '', '/src/8.py', '', 12, 20, 21, 3537315487, NULL);
INSERT INTO public.calls VALUES (12, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '9', '', 'fs:read', '', '/src/9.py', '', 12, 22, 23, 4021751599, NULL);
INSERT INTO public.calls VALUES (13, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '10', '', 'fs:read', '', '/src/10.py', '', 12, 24, 25, 2023957458, NULL);
INSERT INTO public.calls VALUES (14, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '11', '', 'fs:read', '', '/src/11.py', '', 12, 26, 27, 1170410082, NULL);
INSERT INTO public.calls VALUES (15, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '12', '', 'fs:read', '', '/src/12.py', '', 12, 28, 29, 40071346, NULL);
INSERT INTO public.calls VALUES (16, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, '13', '', 'fs:read', '', '/src/13.py', '', 12, 30, 31, 1057184002, NULL);
INSERT INTO public.calls VALUES (17, 1, 'shop', 'mcp_call', 'ok', 1798207489.436006, 'big', '', 'fs:dump', '', '/src/big.py', '', 12, 32, 33, 1542551828, NULL);
INSERT INTO public.calls VALUES (18, 1, 'shop', 'mcp_call', 'error', 1798207489.436006, 'sum', '', 'fs:add_up', '', '/src/sum.py', 'KeyError: ''total''', 12, 34, 35, 2767991855, NULL);
INSERT INTO public.calls VALUES (19, 1, 'shop', 'digest', 'error', 1798207489.436006, NULL, '', '', 'release-bot', '', 'KeyError: ''total''', NULL, NULL, 36, NULL, NULL);
INSERT INTO public.calls VALUES (20, -37, 'bank', 'note', 'ok', 1798207490.9418898, NULL, '', 'note', '', 'left waiting', '', NULL, NULL, 37, 2407189777, NULL);
INSERT INTO public.calls VALUES (22, 21, 'bank', 'mcp_call', 'running', 1798207490.9418898, 'open', '', 'fs:transfer', '', '/src/open.py', '', NULL, 38, NULL, 3070756018, 1798207490.9421496);
INSERT INTO public.calls VALUES (24, 23, 'bank', 'digest', 'ok', 1798207490.9418898, NULL, '', '', 'release-bot', '', '', NULL, NULL, 39, NULL, NULL);
INSERT INTO public.chats VALUES ('-100500', NULL, 0, false, '', 0, '[1798207489.3572423]');
INSERT INTO public.chats VALUES ('2', NULL, 0, false, '', 0, '[1798207489.4101884, 1798207489.5661051, 1798207489.6086452, 1798207489.6269345]');
INSERT INTO public.chats VALUES ('1', NULL, 0, false, '', 0, '[1798207489.3125255, 1798207489.3801777, 1798207489.432473, 1798207489.5541685, 1798207489.5832164, 1798207489.6063712, 1798207489.7027707, 1798207489.7260208, 1798207489.7492402, 1798207489.7678802, 1798207489.7906513, 1798207489.812109, 1798207489.838389, 1798207489.8556561, 1798207489.883562, 1798207489.9035332]');
INSERT INTO public.destinations VALUES ('1', 0, NULL, NULL, 0, '[]', false);
INSERT INTO public.destinations VALUES ('-100500', 0, NULL, NULL, 0, '[]', false);
INSERT INTO public.destinations VALUES ('2', 0, NULL, NULL, 0, '[]', false);
INSERT INTO public.events VALUES (1, 1, 1, 'shop', NULL, false, 1798207489.4371276, 523, '{"kind":"run","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","name":"nightly","input":"Sum up."}');
INSERT INTO public.events VALUES (2, NULL, 1, 'shop', NULL, false, 1798207489.4371276, 672, '{"kind":"model_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","model":"gpt-4o","input":[{"role":"system","content":"Be brief."},{"role":"user","content":"Sum up."}],"output":"I''ll read the rows.","usage":{"input_tokens":120,"output_tokens":30}}');
INSERT INTO public.events VALUES (3, 2, 1, 'shop', NULL, false, 1798207489.4371276, 543, '{"kind":"agent_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"Clerk","name":"Clerk","output":"Counted."}');
INSERT INTO public.events VALUES (4, 3, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"0","name":"read","server":"fs","input":{"path":"/src/0.py"}}');
INSERT INTO public.events VALUES (5, 3, 1, 'shop', NULL, false, 1798207489.4371276, 563, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"0","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (6, 4, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"1","name":"read","server":"fs","input":{"path":"/src/1.py"}}');
INSERT INTO public.events VALUES (7, 4, 1, 'shop', NULL, false, 1798207489.4371276, 563, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"1","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (8, 5, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"2","name":"read","server":"fs","input":{"path":"/src/2.py"}}');
INSERT INTO public.events VALUES (9, 5, 1, 'shop', NULL, false, 1798207489.4371276, 563, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"2","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (10, 6, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"3","name":"read","server":"fs","input":{"path":"/src/3.py"}}');
INSERT INTO public.events VALUES (11, 6, 1, 'shop', NULL, false, 1798207489.4371276, 563, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"3","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (12, 7, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"4","name":"read","server":"fs","input":{"path":"/src/4.py"}}');
INSERT INTO public.events VALUES (13, 7, 1, 'shop', NULL, false, 1798207489.4371276, 563, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"4","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (14, 8, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"5","name":"read","server":"fs","input":{"path":"/src/5.py"}}');
INSERT INTO public.events VALUES (15, 8, 1, 'shop', NULL, false, 1798207489.4371276, 563, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"5","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (16, 9, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"6","name":"read","server":"fs","input":{"path":"/src/6.py"}}');
INSERT INTO public.events VALUES (17, 9, 1, 'shop', NULL, false, 1798207489.4371276, 563, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"6","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (18, 10, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"7","name":"read","server":"fs","input":{"path":"/src/7.py"}}');
INSERT INTO public.events VALUES (19, 10, 1, 'shop', NULL, false, 1798207489.4371276, 563, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"7","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (20, 11, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"8","name":"read","server":"fs","input":{"path":"/src/8.py"}}');
INSERT INTO public.events VALUES (21, 11, 1, 'shop', NULL, false, 1798207489.4371276, 563, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"8","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (22, 12, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"9","name":"read","server":"fs","input":{"path":"/src/9.py"}}');
INSERT INTO public.events VALUES (23, 12, 1, 'shop', NULL, false, 1798207489.4371276, 563, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"9","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (24, 13, 1, 'shop', NULL, false, 1798207489.4371276, 566, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"10","name":"read","server":"fs","input":{"path":"/src/10.py"}}');
INSERT INTO public.events VALUES (25, 13, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"10","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (26, 14, 1, 'shop', NULL, false, 1798207489.4371276, 566, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"11","name":"read","server":"fs","input":{"path":"/src/11.py"}}');
INSERT INTO public.events VALUES (27, 14, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"11","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (28, 15, 1, 'shop', NULL, false, 1798207489.4371276, 566, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"12","name":"read","server":"fs","input":{"path":"/src/12.py"}}');
INSERT INTO public.events VALUES (29, 15, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"12","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (30, 16, 1, 'shop', NULL, false, 1798207489.4371276, 566, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"13","name":"read","server":"fs","input":{"path":"/src/13.py"}}');
INSERT INTO public.events VALUES (31, 16, 1, 'shop', NULL, false, 1798207489.4371276, 564, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"13","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO public.events VALUES (32, 17, 1, 'shop', NULL, false, 1798207489.4371276, 568, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"big","name":"dump","server":"fs","input":{"path":"/src/big.py"}}');
INSERT INTO public.events VALUES (33, 17, 1, 'shop', NULL, false, 1798207489.4371276, 5960, '{"kind":"mcp_call","status":"ok","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"big","name":"dump","server":"fs","duration_ms":12,"output":["row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row"]}');
INSERT INTO public.events VALUES (34, 18, 1, 'shop', NULL, false, 1798207489.4371276, 570, '{"kind":"mcp_call","status":"running","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"sum","name":"add_up","server":"fs","input":{"path":"/src/sum.py"}}');
INSERT INTO public.events VALUES (35, 18, 1, 'shop', NULL, false, 1798207489.4371276, 602, '{"kind":"mcp_call","status":"error","time":1798207489.436006,"project":"shop","run_id":"r","call_id":"sum","name":"add_up","server":"fs","duration_ms":12,"error":{"type":"KeyError","message":"''total''"}}');
INSERT INTO public.events VALUES (36, 19, 1, 'shop', NULL, false, 1798207489.4371276, 573, '{"kind":"digest","status":"error","time":1798207489.436006,"project":"shop","run_id":"r","agent":"release-bot","error":{"type":"KeyError","message":"''total''"},"output":null}');
INSERT INTO public.events VALUES (37, 20, -37, 'bank', NULL, false, 1798207490.9421496, 509, '{"kind":"note","status":"ok","time":1798207490.9418898,"project":"bank","name":"note","input":"left waiting"}');
INSERT INTO public.events VALUES (38, 22, 21, 'bank', NULL, false, 1798207490.9421496, 578, '{"kind":"mcp_call","status":"running","time":1798207490.9418898,"project":"bank","run_id":"open","call_id":"open","name":"transfer","server":"fs","input":{"path":"/src/open.py"}}');
INSERT INTO public.events VALUES (39, 24, 23, 'bank', NULL, false, 1798207490.9421496, 538, '{"kind":"digest","status":"ok","time":1798207490.9418898,"project":"bank","run_id":"books","agent":"release-bot","output":"Books closed."}');
INSERT INTO public.invites VALUES ('5ed94dabd5d9b2ebad4fdc46d7d6319768beed26beb4d923770539747f41378b', 'shop', false, 1, 1798293889.4215903);
INSERT INTO public.invites VALUES ('1b7933d4fcfcea6a7f8a4684a05a27002dc4340c5212ebb33f28c80d4fb0db1a', '', false, 1, 1798293889.8007507);
INSERT INTO public.members VALUES (2, 'shop', false, 'User 2', 1798207489.394837);
INSERT INTO public.outbox VALUES ('1', 0, 3, 37, 20, -37, 1798207490.9421496);
INSERT INTO public.outbox VALUES ('-100500', 0, 3, 37, 20, -37, 1798207490.9421496);
INSERT INTO public.outbox VALUES ('1', 0, 3, 38, 22, 21, 1798207490.9421496);
INSERT INTO public.outbox VALUES ('-100500', 0, 3, 38, 22, 21, 1798207490.9421496);
INSERT INTO public.outbox VALUES ('1', 0, 0, 39, 24, 23, 1798207490.9421496);
INSERT INTO public.outbox VALUES ('-100500', 0, 0, 39, 24, 23, 1798207490.9421496);
INSERT INTO public.runs VALUES (1, 'shop', 'r', 1798207489.424006, 1798207489.436006, 1798207489.4371276, 1798207489.4371276, 'nightly', 'error', 1798207489.436006, 17, 1, 0, 150, NULL, 36, 18, false, false, 0);
INSERT INTO public.runs VALUES (-37, 'bank', '', 1798207490.9418898, 1798207490.9418898, 1798207490.9421496, 1798207490.9421496, '', 'running', NULL, 0, 0, 0, NULL, NULL, 37, NULL, false, false, 0);
INSERT INTO public.runs VALUES (21, 'bank', 'open', 1798207490.9418898, 1798207490.9418898, 1798207490.9421496, 1798207490.9421496, '', 'running', NULL, 1, 0, 1, NULL, NULL, 38, NULL, false, false, 0);
INSERT INTO public.runs VALUES (23, 'bank', 'books', 1798207490.9418898, 1798207490.9418898, 1798207490.9421496, 1798207490.9421496, 'release-bot', 'ok', 1798207490.9418898, 0, 0, 0, NULL, NULL, 39, NULL, false, false, 0);
INSERT INTO public.sequence VALUES (39, 24, 27426);
INSERT INTO public.state VALUES ('search 1 56170464000735', 'read', 1798812289.7642279);
INSERT INTO public.state VALUES ('polling offset 1234567890', '15', 1798293889.861414);
INSERT INTO public.subscriptions VALUES ('1', 0, '', 1);
INSERT INTO public.subscriptions VALUES ('-100500', 0, 'bank', 1);
INSERT INTO public.subscriptions VALUES ('2', 0, 'shop', 2);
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
ALTER TABLE ONLY public.invites
    ADD CONSTRAINT invites_pkey PRIMARY KEY (code_hash);
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (user_id, project);
ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (chat, thread, kind);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (chat, thread, rank, event);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.state
    ADD CONSTRAINT state_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (chat, thread, project);
CREATE INDEX agent_calls ON public.calls USING btree (run, number) WHERE (kind = 'agent_call'::text);
CREATE INDEX calls_of_run ON public.calls USING btree (run, call_id);
CREATE INDEX cards_of_run ON public.cards USING btree (run);
CREATE INDEX due_cards ON public.cards USING btree (chat, thread, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX events_of_call ON public.events USING btree (number);
CREATE UNIQUE INDEX events_once ON public.events USING btree (project, event_id) WHERE (event_id IS NOT NULL);
CREATE INDEX failed_calls ON public.calls USING btree (number) WHERE (status = 'error'::text);
CREATE INDEX failed_calls_of_project ON public.calls USING btree (project, number) WHERE (status = 'error'::text);
CREATE INDEX running_calls ON public.calls USING btree (run, number) WHERE (status = 'running'::text);
CREATE UNIQUE INDEX runs_by_id ON public.runs USING btree (project, run_id);
CREATE INDEX watched_calls ON public.calls USING btree (watched_since) WHERE (watched_since IS NOT NULL);
