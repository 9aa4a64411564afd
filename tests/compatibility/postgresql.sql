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
CREATE TABLE public.approvals (
    approval_id text NOT NULL,
    run_id text NOT NULL,
    tool text NOT NULL,
    roles text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.calls (
    owner text NOT NULL,
    request_key text NOT NULL,
    request_digest text NOT NULL,
    call_key text NOT NULL,
    attempt text NOT NULL,
    attempted_at double precision NOT NULL,
    outcome text
);
CREATE TABLE public.formats (
    component text NOT NULL,
    version integer
);
CREATE TABLE public.identity (
    one integer NOT NULL,
    store_id text NOT NULL
);
CREATE TABLE public.ledger (
    attempt text NOT NULL,
    server text NOT NULL,
    address text NOT NULL,
    process_id text NOT NULL,
    deadline double precision NOT NULL,
    outcome text
);
CREATE TABLE public.ledger_floor (
    highest_forgotten text NOT NULL
);
CREATE TABLE public.runs (
    run_id text NOT NULL,
    owner text NOT NULL,
    actor text NOT NULL,
    session text NOT NULL,
    agent text NOT NULL,
    program text NOT NULL,
    input text NOT NULL,
    trace_id text NOT NULL,
    start_time double precision NOT NULL,
    request_key text,
    request_digest text NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    seq integer DEFAULT 0 NOT NULL,
    answer text,
    error text DEFAULT ''::text NOT NULL,
    end_time double precision,
    input_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    holder text NOT NULL,
    epoch integer DEFAULT 1 NOT NULL,
    due double precision,
    lapses integer DEFAULT 0 NOT NULL,
    recovered integer DEFAULT 0 NOT NULL,
    has_turn integer DEFAULT 0 NOT NULL,
    signal text DEFAULT ''::text NOT NULL,
    signal_by text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.steps (
    run_id text NOT NULL,
    seq integer NOT NULL,
    "time" double precision NOT NULL,
    latency double precision NOT NULL,
    kind text NOT NULL,
    body text NOT NULL,
    new_state text,
    changed_at double precision
);
INSERT INTO public.approvals VALUES ('0663773c5bc7a59435edd621ed', '0663773c5b2e47fcad2a67f5a5', 'pay', '[]', '{"reply_seq":9,"position":0,"approval_id":"0663773c5bc7a59435edd621ed","arguments_json":"{\"item\":\"rice\"}","reason":"The tool asks for it.","roles":[],"allow_self":false,"expires_at":null}');
INSERT INTO public.formats VALUES ('store', 1);
INSERT INTO public.formats VALUES ('ledger', 1);
INSERT INTO public.formats VALUES ('runs', 1);
INSERT INTO public.identity VALUES (1, '5dced760cdf3d993');
INSERT INTO public.ledger VALUES ('0663773c5a537085997c36bc94', 'tools', '127.0.0.1:33445', '58ce82188672ea1d', 1798213655.079449, NULL);
INSERT INTO public.ledger VALUES ('0663773c5ac3af885678ae711c', 'tools', '127.0.0.1:33445', '58ce82188672ea1d', 1798213655.110139, NULL);
INSERT INTO public.ledger VALUES ('0663773c5b8c0a237d5e0dfb28', 'tools', '127.0.0.1:33445', '58ce82188672ea1d', 1798213655.158975, NULL);
INSERT INTO public.ledger_floor VALUES ('0');
INSERT INTO public.runs VALUES ('0663773c5b2e47fcad2a67f5a5', 'ana', '', 'shopping', 'default', '', 'Buy rice.', 'c5847fe8fb09e601b46f195301b988c7', 1798213625.1307635, 'rice', '6dfbc9f2a0b7d15124812bc4eb9e976ead1ccf08b0f2be3caf4c861dd22665fe', 'paused', 12, NULL, '', NULL, 30, 15, '', 1, NULL, 0, 0, 1, '', '');
INSERT INTO public.runs VALUES ('0663773c593ffd98259ff828ba', 'ana', '', 'shopping', 'default', '', 'Buy tea.', '895bb7d16a837567e2fe29bdfeef4035', 1798213625.0044067, 'tea', 'a62cfef6cc834e650035066f467db76acc4212a2874cea59213fd90e85dd1586', 'succeeded', 18, 'The tea is paid for.', '', 1798213625.1232185, 40, 20, '', 2, NULL, 0, 0, 0, '', '');
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 1, 1798213625.0044067, 0, 'started', '{"input":"Buy tea.","agent":{"name":"default","model":"default","instructions":"","tools":["*"],"max_steps":8,"timeout":300.0,"parallel_calls":"safe","view":""},"user":"ana","roles":[],"actor":"","address":"127.0.0.1","session":"shopping","context_json":"","timezone":"UTC","program":"","traceparent":"00-895bb7d16a837567e2fe29bdfeef4035-faaa258e0eba9524-03","caller_traceparent":""}', 'pending', 1798213625.009859);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 2, 1798213625.028166, 0, 'prepared', '{"tools_digest":"a68b02f0ecde395b2283fce8d876334d72f97791a644c3bdb18b980df060fd3c","history":[]}', 'running', 1798213625.03047);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 3, 1798213625.0384655, 0.006838336000328127, 'replied', '{"model":"scripted","provider":"be4adfcd0c6d6a4c","text":"","reasoning":"","calls":[{"id":"call_7","tool":"look","arguments":"{\"item\": \"茶\"}","effect":"read","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213625.03984);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 4, 1798213625.0385642, 0, 'attempted', '{"reply_seq":3,"position":0,"attempt":"0663773c59c6c7915ae2874d9e","span_id":"399915fc6c018b02"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 5, 1798213625.0689616, 0.0274898799998482, 'observed', '{"reply_seq":3,"position":0,"status":"ok","arguments_json":"{\"item\":\"茶\"}","result_json":"{\"item\":\"茶\",\"price\":12.5}","error":"","declined":false}', 'running', 1798213625.070213);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 6, 1798213625.0744796, 0.003130381999653764, 'replied', '{"model":"scripted","provider":"be4adfcd0c6d6a4c","text":"","reasoning":"","calls":[{"id":"call_8","tool":"reserve","arguments":"{\"item\": \"茶\"}","effect":"write","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213625.07538);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 7, 1798213625.074571, 0, 'attempted', '{"reply_seq":6,"position":0,"attempt":"0663773c5a537085997c36bc94","span_id":"67a4de1d7537fc6b"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 8, 1798213625.083344, 0.006886014999508916, 'observed', '{"reply_seq":6,"position":0,"status":"ok","arguments_json":"{\"item\":\"茶\"}","result_json":"\"reserved\"","error":"","declined":false}', 'running', 1798213625.084166);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 9, 1798213625.0880032, 0.0030007290006324183, 'replied', '{"model":"scripted","provider":"be4adfcd0c6d6a4c","text":"","reasoning":"","calls":[{"id":"call_9","tool":"pay","arguments":"{\"item\": \"茶\"}","effect":"write","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213625.08897);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 10, 1798213625.0880954, 0, 'attempted', '{"reply_seq":9,"position":0,"attempt":"0663773c5a8846c4539a18a39e","span_id":"571cf1f1c1cd59f4"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 11, 1798213625.091756, 0.0016654789997119224, 'approval_asked', '{"reply_seq":9,"position":0,"approval_id":"0663773c5a96892e3b0fc934eb","arguments_json":"{\"item\":\"茶\"}","reason":"The tool asks for it.","roles":[],"allow_self":false,"expires_at":null}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 12, 1798213625.0918033, 0, 'paused', '{"requested":false,"by":""}', 'paused', 1798213625.092795);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 13, 1798213625.101492, 0, 'claimed', '{"span_id":"0748549643d11da7","recovered":false}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 14, 1798213625.1014998, 0, 'decided', '{"approval_id":"0663773c5a96892e3b0fc934eb","verdict":"approved","by":"ana","roles":[],"actor":"","arguments_json":"{\"item\":\"茶\"}","edited":false,"reason":""}', 'waiting_tool', 1798213625.102276);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 15, 1798213625.103303, 0, 'attempted', '{"reply_seq":9,"position":0,"attempt":"0663773c5ac3af885678ae711c","span_id":"8ee86daca683e46f"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 16, 1798213625.1147273, 0.00874300299983588, 'observed', '{"reply_seq":9,"position":0,"status":"ok","arguments_json":"{\"item\":\"茶\"}","result_json":"\"paid\"","error":"","declined":false}', 'running', 1798213625.117343);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 17, 1798213625.1231618, 0.003235299000152736, 'replied', '{"model":"scripted","provider":"be4adfcd0c6d6a4c","text":"The tea is paid for.","reasoning":"","calls":[],"finish_reason":"stop","input_tokens":10,"output_tokens":5,"extra":{}}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c593ffd98259ff828ba', 18, 1798213625.1232185, 0, 'ended', '{"state":"succeeded","answer":"The tea is paid for.","error":""}', 'succeeded', 1798213625.125029);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 1, 1798213625.1307635, 0, 'started', '{"input":"Buy rice.","agent":{"name":"default","model":"default","instructions":"","tools":["*"],"max_steps":8,"timeout":300.0,"parallel_calls":"safe","view":""},"user":"ana","roles":[],"actor":"","address":"127.0.0.1","session":"shopping","context_json":"","timezone":"UTC","program":"","traceparent":"00-c5847fe8fb09e601b46f195301b988c7-7bf8cf43aea9b3d0-03","caller_traceparent":""}', 'pending', 1798213625.132247);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 2, 1798213625.1379611, 0, 'prepared', '{"tools_digest":"a68b02f0ecde395b2283fce8d876334d72f97791a644c3bdb18b980df060fd3c","history":["0663773c593ffd98259ff828ba"]}', 'running', 1798213625.138686);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 3, 1798213625.1435332, 0.0032256800004688557, 'replied', '{"model":"scripted","provider":"be4adfcd0c6d6a4c","text":"","reasoning":"","calls":[{"id":"call_10","tool":"look","arguments":"{\"item\": \"rice\"}","effect":"read","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213625.144359);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 4, 1798213625.143623, 0, 'attempted', '{"reply_seq":3,"position":0,"attempt":"0663773c5b612f227e536c3835","span_id":"1ee01cc62b495713"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 5, 1798213625.149713, 0.004153919000600581, 'observed', '{"reply_seq":3,"position":0,"status":"ok","arguments_json":"{\"item\":\"rice\"}","result_json":"{\"item\":\"rice\",\"price\":12.5}","error":"","declined":false}', 'running', 1798213625.150724);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 6, 1798213625.154507, 0.0029430719996526022, 'replied', '{"model":"scripted","provider":"be4adfcd0c6d6a4c","text":"","reasoning":"","calls":[{"id":"call_11","tool":"reserve","arguments":"{\"item\": \"rice\"}","effect":"write","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213625.15538);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 7, 1798213625.1545935, 0, 'attempted', '{"reply_seq":6,"position":0,"attempt":"0663773c5b8c0a237d5e0dfb28","span_id":"fe349c97e29ea4f3"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 8, 1798213625.1619086, 0.005444565999823681, 'observed', '{"reply_seq":6,"position":0,"status":"ok","arguments_json":"{\"item\":\"rice\"}","result_json":"\"reserved\"","error":"","declined":false}', 'running', 1798213625.162674);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 9, 1798213625.1664503, 0.0030154169999150326, 'replied', '{"model":"scripted","provider":"be4adfcd0c6d6a4c","text":"","reasoning":"","calls":[{"id":"call_12","tool":"pay","arguments":"{\"item\": \"rice\"}","effect":"write","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213625.167149);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 10, 1798213625.1665473, 0, 'attempted', '{"reply_seq":9,"position":0,"attempt":"0663773c5bbab6daa17a6fe27a","span_id":"0cb191626ff091ed"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 11, 1798213625.1698585, 0.0017087500000343425, 'approval_asked', '{"reply_seq":9,"position":0,"approval_id":"0663773c5bc7a59435edd621ed","arguments_json":"{\"item\":\"rice\"}","reason":"The tool asks for it.","roles":[],"allow_self":false,"expires_at":null}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663773c5b2e47fcad2a67f5a5', 12, 1798213625.1698978, 0, 'paused', '{"requested":false,"by":""}', 'paused', 1798213625.170748);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (approval_id);
ALTER TABLE ONLY public.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (owner, request_key);
ALTER TABLE ONLY public.formats
    ADD CONSTRAINT formats_pkey PRIMARY KEY (component);
ALTER TABLE ONLY public.identity
    ADD CONSTRAINT identity_pkey PRIMARY KEY (one);
ALTER TABLE ONLY public.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (attempt);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (run_id, seq);
CREATE INDEX approvals_by_run ON public.approvals USING btree (run_id);
CREATE INDEX calls_by_time ON public.calls USING btree (attempted_at);
CREATE UNIQUE INDEX one_turn_in_session ON public.runs USING btree (owner, session) WHERE (has_turn = 1);
CREATE INDEX runs_by_actor ON public.runs USING btree (actor, run_id) WHERE (actor <> ''::text);
CREATE INDEX runs_by_owner ON public.runs USING btree (owner, run_id);
CREATE UNIQUE INDEX runs_by_request ON public.runs USING btree (owner, request_key) WHERE (request_key IS NOT NULL);
CREATE INDEX runs_by_session ON public.runs USING btree (owner, session, run_id) WHERE (session <> ''::text);
CREATE INDEX runs_due ON public.runs USING btree (due) WHERE (due IS NOT NULL);
CREATE INDEX runs_ended ON public.runs USING btree (end_time) WHERE (end_time IS NOT NULL);
CREATE INDEX runs_held ON public.runs USING btree (holder) WHERE (holder <> ''::text);
CREATE INDEX runs_open_in_session ON public.runs USING btree (owner, session) WHERE ((session <> ''::text) AND (end_time IS NULL));
CREATE INDEX steps_by_change ON public.steps USING btree (changed_at) WHERE (changed_at IS NOT NULL);
