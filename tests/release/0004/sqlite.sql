BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0004');
CREATE TABLE branches (
	run BIGINT NOT NULL, 
	parent_id TEXT NOT NULL, 
	calls BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	running BIGINT NOT NULL, 
	last_heard DOUBLE NOT NULL, 
	repeat_hash BIGINT NOT NULL, 
	repeats BIGINT NOT NULL, turn_ended DOUBLE DEFAULT '0' NOT NULL, 
	PRIMARY KEY (run, parent_id)
)
 WITHOUT ROWID

;
INSERT INTO "branches" VALUES(1,'',2,0,0,1.79870032420377802843e+09,932359300,1,1.7987003234564547539e+09);
INSERT INTO "branches" VALUES(19,'',5,1,1,1.79870032484977269166e+09,358979262,1,0.0);
INSERT INTO "branches" VALUES(28,'0000000000000002',1,0,0,1.79870032530377793305e+09,1080824071,1,1000000099.996);
CREATE TABLE calls (
	number INTEGER NOT NULL, 
	run BIGINT NOT NULL, 
	project TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	started DOUBLE NOT NULL, 
	call_id TEXT, 
	parent_id TEXT NOT NULL, 
	label TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	hint TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	duration_ms DOUBLE, 
	start_event BIGINT, 
	end_event BIGINT, 
	input_hash BIGINT, 
	watched_since DOUBLE, place DOUBLE DEFAULT '0' NOT NULL, 
	PRIMARY KEY (number)
);
INSERT INTO "calls" VALUES(1,1,'default','run','running',1.7987003234564547539e+09,NULL,'','support','','Find my order','',NULL,1,NULL,2923584425,NULL,1.7987003234564547539e+09);
INSERT INTO "calls" VALUES(2,1,'default','model_call','ok',1.7987003234564547539e+09,'m0','','gpt-4o','','','',NULL,NULL,2,NULL,NULL,1.7987003234564547539e+09);
INSERT INTO "calls" VALUES(3,1,'default','tool_call','ok',1.7987003234564547539e+09,'c0','','search','','A7','',NULL,NULL,3,4015019324,NULL,1.7987003234564547539e+09);
INSERT INTO "calls" VALUES(4,1,'default','model_call','ok',1.7987003234564547539e+09,'m1','','gpt-4o','','','',NULL,NULL,4,NULL,NULL,1.7987003234564547539e+09);
INSERT INTO "calls" VALUES(5,1,'default','tool_call','ok',1.7987003234564547539e+09,'c1','','search','','a7','',NULL,NULL,5,3609007068,NULL,1.7987003234564547539e+09);
INSERT INTO "calls" VALUES(6,1,'default','digest','ok',1.7987003234564547539e+09,NULL,'','','support','','',NULL,NULL,6,NULL,NULL,1.7987003234564547539e+09);
INSERT INTO "calls" VALUES(8,7,'shop','digest','error',1.79870032422303891177e+09,NULL,'','','add_up','','KeyError: ''total''',NULL,NULL,7,NULL,NULL,1.79870032422303891177e+09);
INSERT INTO "calls" VALUES(10,9,'shop','digest','error',1.79870032422303891177e+09,NULL,'','','add_up','','KeyError: ''total''',NULL,NULL,8,NULL,NULL,1.79870032422303891177e+09);
INSERT INTO "calls" VALUES(12,11,'shop','digest','error',1.79870032451160478592e+09,NULL,'','','refund','','ValueError: invalid literal for int() with base 10: ''ten''',NULL,NULL,9,NULL,NULL,1.79870032451160478592e+09);
INSERT INTO "calls" VALUES(14,13,'shop','digest','error',1.79870032451160478592e+09,NULL,'','','refund','','ValueError: invalid literal for int() with base 10: ''ten''',NULL,NULL,10,NULL,NULL,1.79870032451160478592e+09);
INSERT INTO "calls" VALUES(16,15,'shop','digest','error',1.79870032472413849834e+09,NULL,'','','share','','ZeroDivisionError: division by zero',NULL,NULL,11,NULL,NULL,1.79870032472413849834e+09);
INSERT INTO "calls" VALUES(18,17,'shop','digest','error',1.79870032472413849834e+09,NULL,'','','share','','ZeroDivisionError: division by zero',NULL,NULL,12,NULL,NULL,1.79870032472413849834e+09);
INSERT INTO "calls" VALUES(19,19,'default','run','running',1798700324.84877,NULL,'','indexer','','','',NULL,13,NULL,NULL,NULL,1798700324.84877);
INSERT INTO "calls" VALUES(20,19,'default','mcp_call','ok',1798700324.84877,'0','','fs:read','','/src/0.py','',12.0,14,15,3802623326,NULL,1798700324.84877);
INSERT INTO "calls" VALUES(21,19,'default','mcp_call','ok',1798700324.84877,'1','','fs:read','','/src/1.py','',12.0,16,17,3754378478,NULL,1798700324.84877);
INSERT INTO "calls" VALUES(22,19,'default','mcp_call','ok',1798700324.84877,'2','','fs:read','','/src/2.py','',12.0,18,19,2556902974,NULL,1798700324.84877);
INSERT INTO "calls" VALUES(23,19,'default','mcp_call','error',1.79870032483676981927e+09,'bad','','fs:read','','','no file',12.0,NULL,20,NULL,NULL,1798700324.84877);
INSERT INTO "calls" VALUES(24,19,'default','mcp_call','running',1798700324.84877,'open','','fs:read','','/src/open.py','',NULL,21,NULL,3070756018,1.79870032484977269166e+09,1798700324.84877);
INSERT INTO "calls" VALUES(25,-22,'bank','note','ok',1.79870032528777146338e+09,NULL,'','note','','left waiting','',NULL,NULL,22,2407189777,NULL,1.79870032528777146338e+09);
INSERT INTO "calls" VALUES(27,26,'bank','digest','ok',1.79870032528777146338e+09,NULL,'','','release-bot','','',NULL,NULL,23,NULL,NULL,1.79870032528777146338e+09);
INSERT INTO "calls" VALUES(29,28,'default','model_call','ok',1.00000000000400006774e+09,'0000000000000004','0000000000000002','span','Triage','','',99992.0,NULL,24,NULL,NULL,1.00000000000400006774e+09);
INSERT INTO "calls" VALUES(30,28,'default','tool_call','ok',1000000000.003,'0000000000000003','0000000000000002','search','Triage','','',99994.0,NULL,25,NULL,NULL,1000000099.997);
CREATE TABLE cards (
	chat TEXT NOT NULL, 
	thread BIGINT NOT NULL, 
	run BIGINT NOT NULL, 
	version BIGINT NOT NULL, 
	message_id BIGINT, 
	due_at DOUBLE, kind TEXT DEFAULT 'run' NOT NULL, sent BIGINT DEFAULT '0' NOT NULL, 
	PRIMARY KEY (chat, thread, run)
);
INSERT INTO "cards" VALUES('1',0,1,0,NULL,NULL,'run',2);
INSERT INTO "cards" VALUES('2',0,7,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('1',0,7,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('2',0,9,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('1',0,9,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('1',0,11,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('2',0,11,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('1',0,13,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('2',0,13,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('1',0,15,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('2',0,15,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('1',0,17,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('2',0,17,0,NULL,NULL,'run',1);
INSERT INTO "cards" VALUES('1',0,19,0,NULL,NULL,'run',1);
CREATE TABLE chats (
	chat TEXT NOT NULL, 
	moved_to TEXT, 
	silent_until DOUBLE DEFAULT '0' NOT NULL, 
	paused BOOLEAN DEFAULT 0 NOT NULL, 
	last_error TEXT DEFAULT '' NOT NULL, 
	last_error_at DOUBLE DEFAULT '0' NOT NULL, 
	recent_sends TEXT DEFAULT '[]' NOT NULL, 
	PRIMARY KEY (chat)
);
INSERT INTO "chats" VALUES('1',NULL,0.0,0,'',0.0,'[1798700323.222559, 1798700323.3068326, 1798700323.3983984, 1798700323.4526303, 1798700324.2708054, 1798700324.3232875, 1798700324.340676, 1798700324.3629735, 1798700324.4286, 1798700324.4615555, 1798700324.5084012, 1798700324.5493271, 1798700324.5632377, 1798700324.6404104, 1798700324.6746566, 1798700324.721637, 1798700324.7813418, 1798700324.8040142, 1798700324.8917823, 1798700324.9435692, 1798700324.987862, 1798700325.011514, 1798700325.0253239, 1798700325.0509183, 1798700325.0679786, 1798700325.0890892, 1798700325.1120136, 1798700325.149818]');
INSERT INTO "chats" VALUES('-100500',NULL,0.0,0,'',0.0,'[1798700323.269375]');
INSERT INTO "chats" VALUES('2',NULL,0.0,0,'',0.0,'[1798700323.362362, 1798700324.30279, 1798700324.3297164, 1798700324.5539095, 1798700324.585396, 1798700324.7886207, 1798700324.8245323]');
CREATE TABLE destinations (
	chat TEXT NOT NULL, 
	thread BIGINT NOT NULL, 
	configured_level TEXT, 
	chosen_level TEXT, 
	muted_until DOUBLE DEFAULT '0' NOT NULL, 
	muted_runs TEXT DEFAULT '[]' NOT NULL, 
	topic_gone BOOLEAN DEFAULT 0 NOT NULL, sounds TEXT, 
	PRIMARY KEY (chat, thread)
);
INSERT INTO "destinations" VALUES('1',0,NULL,NULL,0.0,'[]',0,'{"good": [1798700324.203778, 1798700325.288381], "news": [[1798700324.22383, "add_up"], [1798700324.5132186, "refund"], [1798700324.7265506, "share"]], "late_at": 0, "quiet": {"repeat": 3}, "quiet_since": 1798700324.22383}');
INSERT INTO "destinations" VALUES('-100500',0,NULL,NULL,0.0,'[]',0,'{"good": [1798700325.288381], "news": [], "late_at": 0, "quiet": {}, "quiet_since": 0}');
INSERT INTO "destinations" VALUES('2',0,NULL,NULL,0.0,'[]',0,'{"good": [], "news": [[1798700324.22383, "add_up"], [1798700324.5132186, "refund"], [1798700324.7265506, "share"]], "late_at": 0, "quiet": {"repeat": 3}, "quiet_since": 1798700324.22383}');
CREATE TABLE events (
	id INTEGER NOT NULL, 
	number BIGINT, 
	run BIGINT NOT NULL, 
	project TEXT NOT NULL, 
	event_id TEXT, 
	is_alert BOOLEAN NOT NULL, 
	at DOUBLE NOT NULL, 
	size BIGINT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "events" VALUES(1,1,1,'default',NULL,0,1.79870032420377802843e+09,533,'{"kind":"run","status":"running","time":1798700323.4564548,"project":"default","run_id":"r","name":"support","input":"Find my order"}');
INSERT INTO "events" VALUES(2,2,1,'default',NULL,0,1.79870032420377802843e+09,575,'{"kind":"model_call","status":"ok","time":1798700323.4564548,"project":"default","run_id":"r","call_id":"m0","model":"gpt-4o","usage":{"input_tokens":1000,"output_tokens":50}}');
INSERT INTO "events" VALUES(3,3,1,'default',NULL,0,1.79870032420377802843e+09,564,'{"kind":"tool_call","status":"ok","time":1798700323.4564548,"project":"default","run_id":"r","call_id":"c0","name":"search","input":{"q":"A7"},"output":"not found"}');
INSERT INTO "events" VALUES(4,4,1,'default',NULL,0,1.79870032420377802843e+09,575,'{"kind":"model_call","status":"ok","time":1798700323.4564548,"project":"default","run_id":"r","call_id":"m1","model":"gpt-4o","usage":{"input_tokens":1000,"output_tokens":50}}');
INSERT INTO "events" VALUES(5,5,1,'default',NULL,0,1.79870032420377802843e+09,562,'{"kind":"tool_call","status":"ok","time":1798700323.4564548,"project":"default","run_id":"r","call_id":"c1","name":"search","input":{"q":"a7"},"output":"shipped"}');
INSERT INTO "events" VALUES(6,6,1,'default',NULL,0,1.79870032420377802843e+09,535,'{"kind":"digest","status":"ok","time":1798700323.4564548,"project":"default","run_id":"r","agent":"support","output":"It has shipped."}');
INSERT INTO "events" VALUES(7,8,7,'shop',NULL,0,1798700324.22383,846,'{"kind":"digest","status":"error","time":1798700324.223039,"project":"shop","run_id":"add_up","agent":"add_up","error":{"type":"KeyError","message":"''total''","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 3, in add_up\n    return order[\"total\"]\n           ~~~~~^^^^^^^^^\nKeyError: ''total''\n"},"output":null}');
INSERT INTO "events" VALUES(8,10,9,'shop',NULL,0,1798700324.22383,852,'{"kind":"digest","status":"error","time":1798700324.223039,"project":"shop","run_id":"add_up again","agent":"add_up","error":{"type":"KeyError","message":"''total''","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 3, in add_up\n    return order[\"total\"]\n           ~~~~~^^^^^^^^^\nKeyError: ''total''\n"},"output":null}');
INSERT INTO "events" VALUES(9,12,11,'shop',NULL,0,1.79870032451321864132e+09,1164,'{"kind":"digest","status":"error","time":1798700324.5116048,"project":"shop","run_id":"refund","agent":"refund","error":{"type":"RuntimeError","message":"the refund failed","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 7, in refund\n    return int(order[\"amount\"])\n           ^^^^^^^^^^^^^^^^^^^^\nValueError: invalid literal for int() with base 10: ''ten''\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 9, in refund\n    raise RuntimeError(\"the refund failed\") from error\nRuntimeError: the refund failed\n"},"output":null}');
INSERT INTO "events" VALUES(10,14,13,'shop',NULL,0,1.79870032451321864132e+09,1170,'{"kind":"digest","status":"error","time":1798700324.5116048,"project":"shop","run_id":"refund again","agent":"refund","error":{"type":"RuntimeError","message":"the refund failed","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 7, in refund\n    return int(order[\"amount\"])\n           ^^^^^^^^^^^^^^^^^^^^\nValueError: invalid literal for int() with base 10: ''ten''\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 9, in refund\n    raise RuntimeError(\"the refund failed\") from error\nRuntimeError: the refund failed\n"},"output":null}');
INSERT INTO "events" VALUES(11,16,15,'shop',NULL,0,1.79870032472655057903e+09,893,'{"kind":"digest","status":"error","time":1798700324.7241385,"project":"shop","run_id":"share","agent":"share","error":{"type":"ZeroDivisionError","message":"division by zero","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 12, in share\n    return 10 / order[\"people\"]\n           ~~~^~~~~~~~~~~~~~~~~\nZeroDivisionError: division by zero\n"},"output":null}');
INSERT INTO "events" VALUES(12,18,17,'shop',NULL,0,1.79870032472655057903e+09,899,'{"kind":"digest","status":"error","time":1798700324.7241385,"project":"shop","run_id":"share again","agent":"share","error":{"type":"ZeroDivisionError","message":"division by zero","traceback":"Traceback (most recent call last):\n  File \"/srv/shop/agent.py\", line 16, in main\n    tool({\"amount\": \"ten\", \"people\": 0})\n  File \"/srv/shop/agent.py\", line 12, in share\n    return 10 / order[\"people\"]\n           ~~~^~~~~~~~~~~~~~~~~\nZeroDivisionError: division by zero\n"},"output":null}');
INSERT INTO "events" VALUES(13,19,19,'default',NULL,0,1.79870032484977269166e+09,510,'{"kind":"run","status":"running","time":1798700324.84877,"project":"default","run_id":"live","name":"indexer"}');
INSERT INTO "events" VALUES(14,20,19,'default',NULL,0,1.79870032484977269166e+09,569,'{"kind":"mcp_call","status":"running","time":1798700324.84877,"project":"default","run_id":"live","call_id":"0","name":"read","server":"fs","input":{"path":"/src/0.py"}}');
INSERT INTO "events" VALUES(15,20,19,'default',NULL,0,1.79870032484977269166e+09,568,'{"kind":"mcp_call","status":"ok","time":1798700324.84877,"project":"default","run_id":"live","call_id":"0","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(16,21,19,'default',NULL,0,1.79870032484977269166e+09,569,'{"kind":"mcp_call","status":"running","time":1798700324.84877,"project":"default","run_id":"live","call_id":"1","name":"read","server":"fs","input":{"path":"/src/1.py"}}');
INSERT INTO "events" VALUES(17,21,19,'default',NULL,0,1.79870032484977269166e+09,568,'{"kind":"mcp_call","status":"ok","time":1798700324.84877,"project":"default","run_id":"live","call_id":"1","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(18,22,19,'default',NULL,0,1.79870032484977269166e+09,569,'{"kind":"mcp_call","status":"running","time":1798700324.84877,"project":"default","run_id":"live","call_id":"2","name":"read","server":"fs","input":{"path":"/src/2.py"}}');
INSERT INTO "events" VALUES(19,22,19,'default',NULL,0,1.79870032484977269166e+09,568,'{"kind":"mcp_call","status":"ok","time":1798700324.84877,"project":"default","run_id":"live","call_id":"2","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(20,23,19,'default',NULL,0,1.79870032484977269166e+09,575,'{"kind":"mcp_call","status":"error","time":1798700324.84877,"project":"default","run_id":"live","call_id":"bad","name":"read","server":"fs","duration_ms":12,"error":"no file"}');
INSERT INTO "events" VALUES(21,24,19,'default',NULL,0,1.79870032484977269166e+09,575,'{"kind":"mcp_call","status":"running","time":1798700324.84877,"project":"default","run_id":"live","call_id":"open","name":"read","server":"fs","input":{"path":"/src/open.py"}}');
INSERT INTO "events" VALUES(22,25,-22,'bank',NULL,0,1.79870032528838109976e+09,509,'{"kind":"note","status":"ok","time":1798700325.2877715,"project":"bank","name":"note","input":"left waiting"}');
INSERT INTO "events" VALUES(23,27,26,'bank',NULL,0,1.79870032528838109976e+09,538,'{"kind":"digest","status":"ok","time":1798700325.2877715,"project":"bank","run_id":"books","agent":"release-bot","output":"Books closed."}');
INSERT INTO "events" VALUES(24,29,28,'default','otlp:abababababababababababababababab:0000000000000004',0,1.79870032530377793305e+09,729,'{"kind":"model_call","status":"ok","time":1000000099.996,"project":"default","event_id":"otlp:abababababababababababababababab:0000000000000004","run_id":"abababababababababababababababab","call_id":"0000000000000004","parent_id":"0000000000000002","name":"span","agent":"Triage","duration_ms":99992.0,"usage":{"input_tokens":7}}');
INSERT INTO "events" VALUES(25,30,28,'default','otlp:abababababababababababababababab:0000000000000003',0,1.79870032530377793305e+09,703,'{"kind":"tool_call","status":"ok","time":1000000099.997,"project":"default","event_id":"otlp:abababababababababababababababab:0000000000000003","run_id":"abababababababababababababababab","call_id":"0000000000000003","parent_id":"0000000000000002","name":"search","agent":"Triage","duration_ms":99994.0}');
CREATE TABLE expectations (
	chat TEXT NOT NULL, 
	thread BIGINT NOT NULL, 
	id BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	every DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	last_started DOUBLE, 
	is_overdue BOOLEAN NOT NULL, 
	PRIMARY KEY (chat, thread, id)
);
INSERT INTO "expectations" VALUES('1',0,417243096381265,'nightly report',86400.0,1.79879536341118741031e+09,NULL,0);
CREATE TABLE hits (
	run BIGINT NOT NULL, 
	issue BIGINT NOT NULL, 
	event BIGINT NOT NULL, 
	number BIGINT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (run, issue)
)
 WITHOUT ROWID

;
INSERT INTO "hits" VALUES(7,547189941172489,7,8,1798700324.22383);
INSERT INTO "hits" VALUES(9,547189941172489,8,10,1798700324.22383);
INSERT INTO "hits" VALUES(11,393566437760591,9,12,1.79870032451321864132e+09);
INSERT INTO "hits" VALUES(13,393566437760591,10,14,1.79870032451321864132e+09);
INSERT INTO "hits" VALUES(15,516767830995801,11,16,1.79870032472655057903e+09);
INSERT INTO "hits" VALUES(17,516767830995801,12,18,1.79870032472655057903e+09);
INSERT INTO "hits" VALUES(19,480890831587689,20,23,1.79870032484977269166e+09);
CREATE TABLE invites (
	code_hash TEXT NOT NULL, 
	project TEXT NOT NULL, 
	makes_owner BOOLEAN NOT NULL, 
	created_by BIGINT, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (code_hash)
);
INSERT INTO "invites" VALUES('b09fbf33044c54aacc5b10f8ade71b46b66716ed396481eed8c0e7f43db431d0','shop',0,1,1.79878672337028837208e+09);
CREATE TABLE issues (
	id INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	source TEXT NOT NULL, 
	headline TEXT NOT NULL, 
	first DOUBLE NOT NULL, 
	last DOUBLE NOT NULL, 
	state TEXT NOT NULL, 
	count BIGINT NOT NULL, 
	runs BIGINT NOT NULL, 
	last_event BIGINT NOT NULL, 
	latest TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "issues" VALUES(393566437760591,'shop','run','refund','ValueError: invalid literal for int() with base 10: ''ten''',1.79870032451160478592e+09,1.79870032451160478592e+09,'resolved',2,2,10,'14 12');
INSERT INTO "issues" VALUES(480890831587689,'default','call','fs:read','no file',1798700324.84877,1798700324.84877,'open',1,1,20,'23');
INSERT INTO "issues" VALUES(516767830995801,'shop','run','share','ZeroDivisionError: division by zero',1.79870032472413849834e+09,1.79870032472413849834e+09,'open',2,2,12,'18 16');
INSERT INTO "issues" VALUES(547189941172489,'shop','run','add_up','KeyError: ''total''',1.79870032422303891177e+09,1.79870032422303891177e+09,'ignored',2,2,8,'10 8');
CREATE TABLE members (
	user_id BIGINT NOT NULL, 
	project TEXT NOT NULL, 
	is_owner BOOLEAN NOT NULL, 
	name TEXT NOT NULL, 
	added_at DOUBLE NOT NULL, 
	PRIMARY KEY (user_id, project)
);
INSERT INTO "members" VALUES(2,'shop',0,'User 2',1.79870032332793116573e+09);
CREATE TABLE messages (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	digest TEXT NOT NULL, 
	last_event BIGINT NOT NULL, 
	size BIGINT NOT NULL, 
	body TEXT NOT NULL, 
	UNIQUE (digest)
);
INSERT INTO "messages" VALUES(1,'8e6f6e8b4f087afabc5fc8e2dec20461',2,39,'{"role":"system","content":"Be brief."}');
INSERT INTO "messages" VALUES(2,'a5631c4fabca6210704cdef0970e410d',2,41,'{"role":"user","content":"Find my order"}');
INSERT INTO "messages" VALUES(3,'bfd26725f12b4be1543285c6b98cb2a3',4,107,'{"role":"assistant","content":"Looking.","tool_calls":[{"id":"c0","name":"search","arguments":{"q":"A7"}}]}');
INSERT INTO "messages" VALUES(4,'f1b4c07e94b9a3d5ce88cfd592c0151d',4,57,'{"role":"tool","tool_call_id":"c0","content":"not found"}');
INSERT INTO "messages" VALUES(5,'8b1f36388e1d3de34a5425d078194edb',4,109,'{"role":"assistant","content":"Once more.","tool_calls":[{"id":"c1","name":"search","arguments":{"q":"a7"}}]}');
CREATE TABLE notices (
	chat TEXT NOT NULL, 
	thread BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	due_at DOUBLE NOT NULL, 
	PRIMARY KEY (chat, thread, kind)
);
CREATE TABLE occurrences (
	event INTEGER NOT NULL, 
	issue BIGINT NOT NULL, 
	run BIGINT NOT NULL, 
	nth BIGINT NOT NULL, 
	is_back BOOLEAN NOT NULL, 
	PRIMARY KEY (event)
);
INSERT INTO "occurrences" VALUES(7,547189941172489,7,1,0);
INSERT INTO "occurrences" VALUES(8,547189941172489,9,2,0);
INSERT INTO "occurrences" VALUES(9,393566437760591,11,1,0);
INSERT INTO "occurrences" VALUES(10,393566437760591,13,2,0);
INSERT INTO "occurrences" VALUES(11,516767830995801,15,1,0);
INSERT INTO "occurrences" VALUES(12,516767830995801,17,2,0);
INSERT INTO "occurrences" VALUES(20,480890831587689,19,1,0);
CREATE TABLE outbox (
	chat TEXT NOT NULL, 
	thread BIGINT NOT NULL, 
	rank BIGINT NOT NULL, 
	event BIGINT NOT NULL, 
	number BIGINT NOT NULL, 
	run BIGINT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (chat, thread, rank, event)
)
 WITHOUT ROWID

;
INSERT INTO "outbox" VALUES('-100500',0,0,23,27,26,1.79870032528838109976e+09);
INSERT INTO "outbox" VALUES('-100500',0,3,22,25,-22,1.79870032528838109976e+09);
INSERT INTO "outbox" VALUES('1',0,0,23,27,26,1.79870032528838109976e+09);
INSERT INTO "outbox" VALUES('1',0,3,22,25,-22,1.79870032528838109976e+09);
INSERT INTO "outbox" VALUES('1',0,3,25,30,28,1.79870032530377793305e+09);
CREATE TABLE progress (
	run INTEGER NOT NULL, 
	calls BLOB, 
	PRIMARY KEY (run)
);
INSERT INTO "progress" VALUES(19,X'CC699B9F000000002F2AE9EF000000007E2E6CC300000000BE966515000000000000000000000000000000000000000000000000000000006949311F5EB50100');
INSERT INTO "progress" VALUES(28,X'3539CB57000000000000000000000000');
CREATE TABLE runs (
	number INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	run_id TEXT, 
	started DOUBLE NOT NULL, 
	latest DOUBLE NOT NULL, 
	first_heard DOUBLE NOT NULL, 
	last_heard DOUBLE NOT NULL, 
	name TEXT NOT NULL, 
	status TEXT NOT NULL, 
	ended DOUBLE, 
	calls BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	running BIGINT NOT NULL, 
	tokens DOUBLE, 
	cost_usd DOUBLE, 
	last_event BIGINT NOT NULL, 
	last_failure BIGINT, 
	over_cost BOOLEAN NOT NULL, 
	over_tokens BOOLEAN NOT NULL, 
	stall_alert_at DOUBLE NOT NULL, input_tokens DOUBLE, output_tokens DOUBLE, estimated_usd DOUBLE, cost_is_estimate BOOLEAN DEFAULT '0' NOT NULL, cost_is_partial BOOLEAN DEFAULT '0' NOT NULL, 
	PRIMARY KEY (number)
);
INSERT INTO "runs" VALUES(-22,'bank','',1.79870032528777146338e+09,1.79870032528777146338e+09,1.79870032528838109976e+09,1.79870032528838109976e+09,'','running',NULL,0,0,0,NULL,NULL,22,NULL,0,0,0.0,NULL,NULL,NULL,0,0);
INSERT INTO "runs" VALUES(1,'default','r',1.7987003234564547539e+09,1.7987003234564547539e+09,1.79870032420377802843e+09,1.79870032420377802843e+09,'support','ok',1.7987003234564547539e+09,2,0,0,2100.0,0.006,6,NULL,0,0,0.0,2000.0,100.0,0.006,1,0);
INSERT INTO "runs" VALUES(7,'shop','add_up',1.79870032422303891177e+09,1.79870032422303891177e+09,1798700324.22383,1798700324.22383,'add_up','error',1.79870032422303891177e+09,0,0,0,NULL,NULL,7,NULL,0,0,0.0,NULL,NULL,NULL,0,0);
INSERT INTO "runs" VALUES(9,'shop','add_up again',1.79870032422303891177e+09,1.79870032422303891177e+09,1798700324.22383,1798700324.22383,'add_up','error',1.79870032422303891177e+09,0,0,0,NULL,NULL,8,NULL,0,0,0.0,NULL,NULL,NULL,0,0);
INSERT INTO "runs" VALUES(11,'shop','refund',1.79870032451160478592e+09,1.79870032451160478592e+09,1.79870032451321864132e+09,1.79870032451321864132e+09,'refund','error',1.79870032451160478592e+09,0,0,0,NULL,NULL,9,NULL,0,0,0.0,NULL,NULL,NULL,0,0);
INSERT INTO "runs" VALUES(13,'shop','refund again',1.79870032451160478592e+09,1.79870032451160478592e+09,1.79870032451321864132e+09,1.79870032451321864132e+09,'refund','error',1.79870032451160478592e+09,0,0,0,NULL,NULL,10,NULL,0,0,0.0,NULL,NULL,NULL,0,0);
INSERT INTO "runs" VALUES(15,'shop','share',1.79870032472413849834e+09,1.79870032472413849834e+09,1.79870032472655057903e+09,1.79870032472655057903e+09,'share','error',1.79870032472413849834e+09,0,0,0,NULL,NULL,11,NULL,0,0,0.0,NULL,NULL,NULL,0,0);
INSERT INTO "runs" VALUES(17,'shop','share again',1.79870032472413849834e+09,1.79870032472413849834e+09,1.79870032472655057903e+09,1.79870032472655057903e+09,'share','error',1.79870032472413849834e+09,0,0,0,NULL,NULL,12,NULL,0,0,0.0,NULL,NULL,NULL,0,0);
INSERT INTO "runs" VALUES(19,'default','live',1.79870032483676981927e+09,1798700324.84877,1.79870032484977269166e+09,1.79870032484977269166e+09,'indexer','running',NULL,5,1,1,NULL,NULL,21,23,0,0,0.0,NULL,NULL,NULL,0,0);
INSERT INTO "runs" VALUES(26,'bank','books',1.79870032528777146338e+09,1.79870032528777146338e+09,1.79870032528838109976e+09,1.79870032528838109976e+09,'release-bot','ok',1.79870032528777146338e+09,0,0,0,NULL,NULL,23,NULL,0,0,0.0,NULL,NULL,NULL,0,0);
INSERT INTO "runs" VALUES(28,'default','abababababababababababababababab',1000000000.003,1000000099.997,1.79870032530377793305e+09,1.79870032530377793305e+09,'','running',NULL,1,0,0,7.0,NULL,25,NULL,0,0,0.0,7.0,0.0,NULL,0,1);
CREATE TABLE sequence (
	last_event BIGINT NOT NULL, 
	last_number BIGINT NOT NULL, 
	stored_bytes BIGINT NOT NULL
);
INSERT INTO "sequence" VALUES(25,30,18058);
CREATE TABLE signs (
	run INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	lost_at DOUBLE, 
	PRIMARY KEY (run)
);
INSERT INTO "signs" VALUES(19,1.79870032489356636998e+09,NULL);
CREATE TABLE state (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	expires_at DOUBLE, 
	PRIMARY KEY (name)
);
INSERT INTO "state" VALUES('polling offset 1234567890','22',1798786725.12139);
CREATE TABLE subscriptions (
	chat TEXT NOT NULL, 
	thread BIGINT NOT NULL, 
	project TEXT NOT NULL, 
	added_by BIGINT, 
	PRIMARY KEY (chat, thread, project)
);
INSERT INTO "subscriptions" VALUES('1',0,'',1);
INSERT INTO "subscriptions" VALUES('-100500',0,'bank',1);
INSERT INTO "subscriptions" VALUES('2',0,'shop',2);
CREATE TABLE traces (
	"key" TEXT NOT NULL, 
	version TEXT NOT NULL, 
	due_at DOUBLE, 
	expires_at DOUBLE NOT NULL, 
	size BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "traces" VALUES('1278f0bd83d416262309a9b4c6b5ba79','a776cd82f8bd4009b31cf8659057565f',1.79870034030097270018e+09,1.79878672530095791819e+09,1509,'{"project":"default","id":"abababababababababababababababab","run_id":"abababababababababababababababab","deliver":true,"parts":1,"due_at":1798700340.3009727,"steps":[{"id":"0000000000000004","parent":"0000000000000002","start":1000000000004000000,"end":1000000099996000000,"role":"model","event":{"kind":"model_call","status":"ok","time":0.0,"project":"default","run_id":"abababababababababababababababab","call_id":"0000000000000004","parent_id":"0000000000000002","name":"span","agent":"Triage","usage":{"input_tokens":7}},"is_bare":true,"is_last_word":true,"heard":1798700325.3009727,"is_sent":true},{"id":"0000000000000003","parent":"0000000000000002","start":1000000000003000000,"end":1000000099997000000,"role":"tool","event":{"kind":"tool_call","status":"ok","time":0.0,"project":"default","run_id":"abababababababababababababababab","call_id":"0000000000000003","parent_id":"0000000000000002","name":"search","agent":"Triage"},"is_bare":true,"heard":1798700325.3009727,"is_sent":true,"is_spent":true},{"id":"0000000000000002","parent":"0000000000000001","start":1000000000002000000,"end":1000000099998000000,"role":"agent","event":{"kind":"agent_call","status":"ok","time":0.0,"project":"default","name":"Triage","output":"Done."},"result_hash":23567903,"answer":"Done.","heard":1798700325.3009727}]}');
CREATE TABLE turns (
	event INTEGER NOT NULL, 
	run BIGINT NOT NULL, 
	call_id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	base BIGINT, 
	input_size BIGINT NOT NULL, 
	news_size BIGINT NOT NULL, 
	other_size BIGINT NOT NULL, 
	layout TEXT NOT NULL, 
	PRIMARY KEY (event)
);
INSERT INTO "turns" VALUES(2,1,'m0','
',NULL,82,82,108,'{"added":[1,2],"news":[1,2],"output":3}');
INSERT INTO "turns" VALUES(4,1,'m1','
',2,248,166,110,'{"kept":2,"added":[3,4],"news":[3,4],"output":5}');
CREATE TABLE workloads (
	id INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	name TEXT NOT NULL, 
	since DOUBLE NOT NULL, 
	last DOUBLE NOT NULL, 
	runs BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	last_run BIGINT NOT NULL, 
	last_failure BIGINT, 
	recent TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "workloads" VALUES(305237288132267,'bank','release-bot',1.79870032528838109976e+09,1.79870032528838109976e+09,1,0,26,NULL,'[[26, 1798700325.288381, false]]');
INSERT INTO "workloads" VALUES(318382355919995,'shop','refund',1.79870032451321864132e+09,1.79870032451321864132e+09,2,2,13,14,'[[11, 1798700324.5132186, true], [13, 1798700324.5132186, true]]');
INSERT INTO "workloads" VALUES(439022420282348,'shop','add_up',1798700324.22383,1798700324.22383,2,2,9,10,'[[7, 1798700324.22383, true], [9, 1798700324.22383, true]]');
INSERT INTO "workloads" VALUES(491520554364315,'default','support',1.79870032420377802843e+09,1.79870032420377802843e+09,1,0,1,NULL,'[[1, 1798700324.203778, false]]');
INSERT INTO "workloads" VALUES(496079777122991,'shop','share',1.79870032472655057903e+09,1.79870032472655057903e+09,2,2,17,18,'[[15, 1798700324.7265506, true], [17, 1798700324.7265506, true]]');
CREATE UNIQUE INDEX events_once ON events (project, event_id) WHERE event_id IS NOT NULL;
CREATE INDEX events_of_call ON events (number);
CREATE INDEX calls_of_run ON calls (run, call_id);
CREATE INDEX failed_calls ON calls (number) WHERE status = 'error';
CREATE INDEX failed_calls_of_project ON calls (project, number) WHERE status = 'error';
CREATE INDEX running_calls ON calls (run, number) WHERE status = 'running';
CREATE INDEX agent_calls ON calls (run, number) WHERE kind = 'agent_call';
CREATE INDEX watched_calls ON calls (watched_since) WHERE watched_since IS NOT NULL;
CREATE UNIQUE INDEX runs_by_id ON runs (project, run_id);
CREATE INDEX due_cards ON cards (chat, thread, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX cards_of_run ON cards (run);
CREATE INDEX ix_messages_last_event ON messages (last_event);
CREATE INDEX turns_of_run ON turns (run, event);
CREATE INDEX turns_of_call ON turns (run, call_id, event);
CREATE INDEX turns_of_agent ON turns (run, agent, event);
CREATE INDEX turns_by_base ON turns (base, event);
CREATE INDEX events_of_project ON events (project, id);
CREATE INDEX steps ON calls (run, place, number);
CREATE INDEX model_steps ON calls (run, place, number) WHERE kind = 'model_call';
CREATE INDEX failed_calls_of_run ON calls (run, number) WHERE status = 'error';
CREATE INDEX failed_calls_by_label ON calls (label, number) WHERE status = 'error';
CREATE INDEX failed_calls_by_time ON calls (started) WHERE status = 'error';
CREATE INDEX runs_of_project ON runs (project, number);
CREATE INDEX runs_by_name ON runs (name, number);
CREATE INDEX failed_runs ON runs (number) WHERE status IN ('error', 'lost');
CREATE INDEX failed_runs_of_project ON runs (project, number) WHERE status IN ('error', 'lost');
CREATE INDEX failed_runs_by_name ON runs (name, number) WHERE status IN ('error', 'lost');
CREATE INDEX runs_with_failures ON runs (name, number) WHERE failed > 0;
CREATE INDEX traces_due ON traces (due_at);
CREATE INDEX traces_expiring ON traces (expires_at, size);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('messages',5);
COMMIT;
