BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE branches (
	run BIGINT NOT NULL, 
	parent_id TEXT NOT NULL, 
	calls BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	running BIGINT NOT NULL, 
	last_heard DOUBLE NOT NULL, 
	repeat_hash BIGINT NOT NULL, 
	repeats BIGINT NOT NULL, 
	PRIMARY KEY (run, parent_id)
)
 WITHOUT ROWID

;
INSERT INTO "branches" VALUES(1,'',17,1,0,1798207486.457,2721203144,1);
INSERT INTO "branches" VALUES(21,'',1,0,1,1.79820748810394930843e+09,0,0);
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
	watched_since DOUBLE, 
	PRIMARY KEY (number)
);
INSERT INTO "calls" VALUES(1,1,'shop','run','running',1.79820748645557236672e+09,NULL,'','nightly','','Sum up.','',NULL,1,NULL,3348531216,NULL);
INSERT INTO "calls" VALUES(2,1,'shop','agent_call','ok',1.79820748645557236672e+09,'Clerk','','Clerk','','','',NULL,NULL,3,NULL,NULL);
INSERT INTO "calls" VALUES(3,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'0','','fs:read','','/src/0.py','',12.0,4,5,3802623326,NULL);
INSERT INTO "calls" VALUES(4,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'1','','fs:read','','/src/1.py','',12.0,6,7,3754378478,NULL);
INSERT INTO "calls" VALUES(5,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'2','','fs:read','','/src/2.py','',12.0,8,9,2556902974,NULL);
INSERT INTO "calls" VALUES(6,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'3','','fs:read','','/src/3.py','',12.0,10,11,2768705422,NULL);
INSERT INTO "calls" VALUES(7,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'4','','fs:read','','/src/4.py','',12.0,12,13,388483998,NULL);
INSERT INTO "calls" VALUES(8,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'5','','fs:read','','/src/5.py','',12.0,14,15,709354030,NULL);
INSERT INTO "calls" VALUES(9,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'6','','fs:read','','/src/6.py','',12.0,16,17,1843894526,NULL);
INSERT INTO "calls" VALUES(10,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'7','','fs:read','','/src/7.py','',12.0,18,19,1351070030,NULL);
INSERT INTO "calls" VALUES(11,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'8','','fs:read','','/src/8.py','',12.0,20,21,3537315487,NULL);
INSERT INTO "calls" VALUES(12,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'9','','fs:read','','/src/9.py','',12.0,22,23,4021751599,NULL);
INSERT INTO "calls" VALUES(13,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'10','','fs:read','','/src/10.py','',12.0,24,25,2023957458,NULL);
INSERT INTO "calls" VALUES(14,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'11','','fs:read','','/src/11.py','',12.0,26,27,1170410082,NULL);
INSERT INTO "calls" VALUES(15,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'12','','fs:read','','/src/12.py','',12.0,28,29,40071346,NULL);
INSERT INTO "calls" VALUES(16,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'13','','fs:read','','/src/13.py','',12.0,30,31,1057184002,NULL);
INSERT INTO "calls" VALUES(17,1,'shop','mcp_call','ok',1.79820748645557236672e+09,'big','','fs:dump','','/src/big.py','',12.0,32,33,1542551828,NULL);
INSERT INTO "calls" VALUES(18,1,'shop','mcp_call','error',1.79820748645557236672e+09,'sum','','fs:add_up','','/src/sum.py','KeyError: ''total''',12.0,34,35,2767991855,NULL);
INSERT INTO "calls" VALUES(19,1,'shop','digest','error',1.79820748645557236672e+09,NULL,'','','release-bot','','KeyError: ''total''',NULL,NULL,36,NULL,NULL);
INSERT INTO "calls" VALUES(20,-37,'bank','note','ok',1.79820748810333609583e+09,NULL,'','note','','left waiting','',NULL,NULL,37,2407189777,NULL);
INSERT INTO "calls" VALUES(22,21,'bank','mcp_call','running',1.79820748810333609583e+09,'open','','fs:transfer','','/src/open.py','',NULL,38,NULL,3070756018,1.79820748810394930843e+09);
INSERT INTO "calls" VALUES(24,23,'bank','digest','ok',1.79820748810333609583e+09,NULL,'','','release-bot','','',NULL,NULL,39,NULL,NULL);
CREATE TABLE cards (
	chat TEXT NOT NULL, 
	thread BIGINT NOT NULL, 
	run BIGINT NOT NULL, 
	version BIGINT NOT NULL, 
	message_id BIGINT, 
	due_at DOUBLE, 
	PRIMARY KEY (chat, thread, run)
);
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
INSERT INTO "chats" VALUES('1',NULL,0.0,0,'',0.0,'[1798207486.3427596, 1798207486.3861222, 1798207486.4466662, 1798207486.7590668, 1798207486.7743487, 1798207486.8087776, 1798207486.8896296, 1798207486.906896, 1798207486.9268625, 1798207486.9479368, 1798207486.9708805, 1798207486.9904964, 1798207487.012345, 1798207487.0337772, 1798207487.056839, 1798207487.0780892]');
INSERT INTO "chats" VALUES('-100500',NULL,0.0,0,'',0.0,'[1798207486.3587587]');
INSERT INTO "chats" VALUES('2',NULL,0.0,0,'',0.0,'[1798207486.4285634, 1798207486.7650676, 1798207486.799585, 1798207486.8175414]');
CREATE TABLE destinations (
	chat TEXT NOT NULL, 
	thread BIGINT NOT NULL, 
	configured_level TEXT, 
	chosen_level TEXT, 
	muted_until DOUBLE DEFAULT '0' NOT NULL, 
	muted_runs TEXT DEFAULT '[]' NOT NULL, 
	topic_gone BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (chat, thread)
);
INSERT INTO "destinations" VALUES('1',0,NULL,NULL,0.0,'[]',0);
INSERT INTO "destinations" VALUES('-100500',0,NULL,NULL,0.0,'[]',0);
INSERT INTO "destinations" VALUES('2',0,NULL,NULL,0.0,'[]',0);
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
INSERT INTO "events" VALUES(1,1,1,'shop',NULL,0,1798207486.457,524,'{"kind":"run","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","name":"nightly","input":"Sum up."}');
INSERT INTO "events" VALUES(2,NULL,1,'shop',NULL,0,1798207486.457,673,'{"kind":"model_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","model":"gpt-4o","input":[{"role":"system","content":"Be brief."},{"role":"user","content":"Sum up."}],"output":"I''ll read the rows.","usage":{"input_tokens":120,"output_tokens":30}}');
INSERT INTO "events" VALUES(3,2,1,'shop',NULL,0,1798207486.457,544,'{"kind":"agent_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"Clerk","name":"Clerk","output":"Counted."}');
INSERT INTO "events" VALUES(4,3,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"0","name":"read","server":"fs","input":{"path":"/src/0.py"}}');
INSERT INTO "events" VALUES(5,3,1,'shop',NULL,0,1798207486.457,564,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"0","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(6,4,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"1","name":"read","server":"fs","input":{"path":"/src/1.py"}}');
INSERT INTO "events" VALUES(7,4,1,'shop',NULL,0,1798207486.457,564,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"1","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(8,5,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"2","name":"read","server":"fs","input":{"path":"/src/2.py"}}');
INSERT INTO "events" VALUES(9,5,1,'shop',NULL,0,1798207486.457,564,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"2","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(10,6,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"3","name":"read","server":"fs","input":{"path":"/src/3.py"}}');
INSERT INTO "events" VALUES(11,6,1,'shop',NULL,0,1798207486.457,564,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"3","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(12,7,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"4","name":"read","server":"fs","input":{"path":"/src/4.py"}}');
INSERT INTO "events" VALUES(13,7,1,'shop',NULL,0,1798207486.457,564,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"4","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(14,8,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"5","name":"read","server":"fs","input":{"path":"/src/5.py"}}');
INSERT INTO "events" VALUES(15,8,1,'shop',NULL,0,1798207486.457,564,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"5","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(16,9,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"6","name":"read","server":"fs","input":{"path":"/src/6.py"}}');
INSERT INTO "events" VALUES(17,9,1,'shop',NULL,0,1798207486.457,564,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"6","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(18,10,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"7","name":"read","server":"fs","input":{"path":"/src/7.py"}}');
INSERT INTO "events" VALUES(19,10,1,'shop',NULL,0,1798207486.457,564,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"7","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(20,11,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"8","name":"read","server":"fs","input":{"path":"/src/8.py"}}');
INSERT INTO "events" VALUES(21,11,1,'shop',NULL,0,1798207486.457,564,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"8","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(22,12,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"9","name":"read","server":"fs","input":{"path":"/src/9.py"}}');
INSERT INTO "events" VALUES(23,12,1,'shop',NULL,0,1798207486.457,564,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"9","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(24,13,1,'shop',NULL,0,1798207486.457,567,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"10","name":"read","server":"fs","input":{"path":"/src/10.py"}}');
INSERT INTO "events" VALUES(25,13,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"10","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(26,14,1,'shop',NULL,0,1798207486.457,567,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"11","name":"read","server":"fs","input":{"path":"/src/11.py"}}');
INSERT INTO "events" VALUES(27,14,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"11","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(28,15,1,'shop',NULL,0,1798207486.457,567,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"12","name":"read","server":"fs","input":{"path":"/src/12.py"}}');
INSERT INTO "events" VALUES(29,15,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"12","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(30,16,1,'shop',NULL,0,1798207486.457,567,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"13","name":"read","server":"fs","input":{"path":"/src/13.py"}}');
INSERT INTO "events" VALUES(31,16,1,'shop',NULL,0,1798207486.457,565,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"13","name":"read","server":"fs","duration_ms":12,"output":"fine"}');
INSERT INTO "events" VALUES(32,17,1,'shop',NULL,0,1798207486.457,569,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"big","name":"dump","server":"fs","input":{"path":"/src/big.py"}}');
INSERT INTO "events" VALUES(33,17,1,'shop',NULL,0,1798207486.457,5961,'{"kind":"mcp_call","status":"ok","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"big","name":"dump","server":"fs","duration_ms":12,"output":["row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row","row"]}');
INSERT INTO "events" VALUES(34,18,1,'shop',NULL,0,1798207486.457,571,'{"kind":"mcp_call","status":"running","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"sum","name":"add_up","server":"fs","input":{"path":"/src/sum.py"}}');
INSERT INTO "events" VALUES(35,18,1,'shop',NULL,0,1798207486.457,603,'{"kind":"mcp_call","status":"error","time":1798207486.4555724,"project":"shop","run_id":"r","call_id":"sum","name":"add_up","server":"fs","duration_ms":12,"error":{"type":"KeyError","message":"''total''"}}');
INSERT INTO "events" VALUES(36,19,1,'shop',NULL,0,1798207486.457,574,'{"kind":"digest","status":"error","time":1798207486.4555724,"project":"shop","run_id":"r","agent":"release-bot","error":{"type":"KeyError","message":"''total''"},"output":null}');
INSERT INTO "events" VALUES(37,20,-37,'bank',NULL,0,1.79820748810394930843e+09,508,'{"kind":"note","status":"ok","time":1798207488.103336,"project":"bank","name":"note","input":"left waiting"}');
INSERT INTO "events" VALUES(38,22,21,'bank',NULL,0,1.79820748810394930843e+09,577,'{"kind":"mcp_call","status":"running","time":1798207488.103336,"project":"bank","run_id":"open","call_id":"open","name":"transfer","server":"fs","input":{"path":"/src/open.py"}}');
INSERT INTO "events" VALUES(39,24,23,'bank',NULL,0,1.79820748810394930843e+09,537,'{"kind":"digest","status":"ok","time":1798207488.103336,"project":"bank","run_id":"books","agent":"release-bot","output":"Books closed."}');
CREATE TABLE invites (
	code_hash TEXT NOT NULL, 
	project TEXT NOT NULL, 
	makes_owner BOOLEAN NOT NULL, 
	created_by BIGINT, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (code_hash)
);
INSERT INTO "invites" VALUES('e31aaff228df51129c00603684373c3c878e10204aa2436e8a6eb8366c48411b','shop',0,1,1.79829388643874216084e+09);
INSERT INTO "invites" VALUES('c204a2d6f5216bc22ea6552bd1e9bfb6db8ea593c1756a46e5da739bf72f31c0','',0,1,1.79829388698078417776e+09);
CREATE TABLE members (
	user_id BIGINT NOT NULL, 
	project TEXT NOT NULL, 
	is_owner BOOLEAN NOT NULL, 
	name TEXT NOT NULL, 
	added_at DOUBLE NOT NULL, 
	PRIMARY KEY (user_id, project)
);
INSERT INTO "members" VALUES(2,'shop',0,'User 2',1.79820748639674210544e+09);
CREATE TABLE notices (
	chat TEXT NOT NULL, 
	thread BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	due_at DOUBLE NOT NULL, 
	PRIMARY KEY (chat, thread, kind)
);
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
INSERT INTO "outbox" VALUES('-100500',0,0,39,24,23,1.79820748810394930843e+09);
INSERT INTO "outbox" VALUES('-100500',0,3,37,20,-37,1.79820748810394930843e+09);
INSERT INTO "outbox" VALUES('-100500',0,3,38,22,21,1.79820748810394930843e+09);
INSERT INTO "outbox" VALUES('1',0,0,39,24,23,1.79820748810394930843e+09);
INSERT INTO "outbox" VALUES('1',0,3,37,20,-37,1.79820748810394930843e+09);
INSERT INTO "outbox" VALUES('1',0,3,38,22,21,1.79820748810394930843e+09);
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
	stall_alert_at DOUBLE NOT NULL, 
	PRIMARY KEY (number)
);
INSERT INTO "runs" VALUES(-37,'bank','',1.79820748810333609583e+09,1.79820748810333609583e+09,1.79820748810394930843e+09,1.79820748810394930843e+09,'','running',NULL,0,0,0,NULL,NULL,37,NULL,0,0,0.0);
INSERT INTO "runs" VALUES(1,'shop','r',1.79820748644357228276e+09,1.79820748645557236672e+09,1798207486.457,1798207486.457,'nightly','error',1.79820748645557236672e+09,17,1,0,150.0,NULL,36,18,0,0,0.0);
INSERT INTO "runs" VALUES(21,'bank','open',1.79820748810333609583e+09,1.79820748810333609583e+09,1.79820748810394930843e+09,1.79820748810394930843e+09,'','running',NULL,1,0,1,NULL,NULL,38,NULL,0,0,0.0);
INSERT INTO "runs" VALUES(23,'bank','books',1.79820748810333609583e+09,1.79820748810333609583e+09,1.79820748810394930843e+09,1.79820748810394930843e+09,'release-bot','ok',1.79820748810333609583e+09,0,0,0,NULL,NULL,39,NULL,0,0,0.0);
CREATE TABLE sequence (
	last_event BIGINT NOT NULL, 
	last_number BIGINT NOT NULL, 
	stored_bytes BIGINT NOT NULL
);
INSERT INTO "sequence" VALUES(39,24,27459);
CREATE TABLE state (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	expires_at DOUBLE, 
	PRIMARY KEY (name)
);
INSERT INTO "state" VALUES('polling offset 1234567890','15',1.79829388704279303544e+09);
INSERT INTO "state" VALUES('search 1 56170464000735','read',1.79881228694394016266e+09);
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
COMMIT;
