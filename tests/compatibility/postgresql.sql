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
    deadline double precision NOT NULL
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
INSERT INTO public.approvals VALUES ('0663772f59e90fc3f35158f48e', '0663772f57a14029c63adf6550', 'pay', '[]', '{"reply_seq":9,"position":0,"approval_id":"0663772f59e90fc3f35158f48e","arguments_json":"{\"item\":\"rice\"}","reason":"The tool asks for it.","roles":[],"allow_self":false,"expires_at":null}');
INSERT INTO public.formats VALUES ('store', 1);
INSERT INTO public.formats VALUES ('ledger', 1);
INSERT INTO public.formats VALUES ('runs', 1);
INSERT INTO public.identity VALUES (1, '84570d164c4dc904');
INSERT INTO public.ledger VALUES ('0663772f54d09131cce9d3ee00', 'tools', '127.0.0.1:35217', 'a25804624c4c2bca', 1798213436.630057);
INSERT INTO public.ledger VALUES ('0663772f5660f6b7c742f303a5', 'tools', '127.0.0.1:35217', 'a25804624c4c2bca', 1798213436.735765);
INSERT INTO public.ledger VALUES ('0663772f58e2e55ce89601d878', 'tools', '127.0.0.1:35217', 'a25804624c4c2bca', 1798213436.901417);
INSERT INTO public.ledger_floor VALUES ('0');
INSERT INTO public.runs VALUES ('0663772f57a14029c63adf6550', 'ana', '', 'shopping', 'default', '', 'Buy rice.', '79e93aa1efa3d4b4b86653908156e0b3', 1798213406.7943144, 'rice', '6dfbc9f2a0b7d15124812bc4eb9e976ead1ccf08b0f2be3caf4c861dd22665fe', 'paused', 12, NULL, '', NULL, 30, 15, '', 1, NULL, 0, 0, 1, '', '');
INSERT INTO public.runs VALUES ('0663772f528ff420524457dab3', 'ana', '', 'shopping', 'default', '', 'Buy tea.', '8cb1dfc3722510d368a53661768033c5', 1798213406.4623964, 'tea', 'a62cfef6cc834e650035066f467db76acc4212a2874cea59213fd90e85dd1586', 'succeeded', 18, 'The tea is paid for.', '', 1798213406.7666464, 40, 20, '', 2, NULL, 0, 0, 0, '', '');
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 1, 1798213406.4623964, 0, 'started', '{"input":"Buy tea.","agent":{"name":"default","model":"default","instructions":"","tools":["*"],"max_steps":8,"timeout":300.0,"parallel_calls":"safe","view":""},"user":"ana","roles":[],"actor":"","address":"127.0.0.1","session":"shopping","context_json":"","timezone":"UTC","program":"","traceparent":"00-8cb1dfc3722510d368a53661768033c5-d2c8bf7545d1b5d4-03","caller_traceparent":""}', 'pending', 1798213406.469821);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 2, 1798213406.509759, 0, 'prepared', '{"tools_digest":"a68b02f0ecde395b2283fce8d876334d72f97791a644c3bdb18b980df060fd3c","history":[]}', 'running', 1798213406.513783);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 3, 1798213406.5338988, 0.015489466999497381, 'replied', '{"model":"scripted","provider":"8174cab47ccd25d1","text":"","reasoning":"","calls":[{"id":"call_7","tool":"look","arguments":"{\"item\": \"茶\"}","effect":"read","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213406.545384);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 4, 1798213406.5340123, 0, 'attempted', '{"reply_seq":3,"position":0,"attempt":"0663772f53a95b3176da949cd2","span_id":"69748c6bb5d475b8"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 5, 1798213406.5925758, 0.04259731999991345, 'observed', '{"reply_seq":3,"position":0,"status":"ok","arguments_json":"{\"item\":\"茶\"}","result_json":"{\"item\":\"茶\",\"price\":12.5}","error":"","declined":false}', 'running', 1798213406.594761);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 6, 1798213406.6087122, 0.008646631999909005, 'replied', '{"model":"scripted","provider":"8174cab47ccd25d1","text":"","reasoning":"","calls":[{"id":"call_8","tool":"reserve","arguments":"{\"item\": \"茶\"}","effect":"write","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213406.617615);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 7, 1798213406.6102974, 0, 'attempted', '{"reply_seq":6,"position":0,"attempt":"0663772f54d09131cce9d3ee00","span_id":"7f23f6718e55da89"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 8, 1798213406.6393225, 0.01775171200006298, 'observed', '{"reply_seq":6,"position":0,"status":"ok","arguments_json":"{\"item\":\"茶\"}","result_json":"\"reserved\"","error":"","declined":false}', 'running', 1798213406.641692);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 9, 1798213406.655649, 0.011292477000097279, 'replied', '{"model":"scripted","provider":"8174cab47ccd25d1","text":"","reasoning":"","calls":[{"id":"call_9","tool":"pay","arguments":"{\"item\": \"茶\"}","effect":"write","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213406.660947);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 10, 1798213406.6558125, 0, 'attempted', '{"reply_seq":9,"position":0,"attempt":"0663772f558510f38a3996ac0e","span_id":"92fb9f0a0fd8e916"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 11, 1798213406.6702383, 0.006237429999600863, 'approval_asked', '{"reply_seq":9,"position":0,"approval_id":"0663772f55bd6a36b607852646","arguments_json":"{\"item\":\"茶\"}","reason":"The tool asks for it.","roles":[],"allow_self":false,"expires_at":null}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 12, 1798213406.670309, 0, 'paused', '{"requested":false,"by":""}', 'paused', 1798213406.678071);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 13, 1798213406.7039697, 0, 'claimed', '{"span_id":"3bf6eefb5f2ebd35","recovered":false}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 14, 1798213406.7039819, 0, 'decided', '{"approval_id":"0663772f55bd6a36b607852646","verdict":"approved","by":"ana","roles":[],"actor":"","arguments_json":"{\"item\":\"茶\"}","edited":false,"reason":""}', 'waiting_tool', 1798213406.709753);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 15, 1798213406.71209, 0, 'attempted', '{"reply_seq":9,"position":0,"attempt":"0663772f5660f6b7c742f303a5","span_id":"c6d42191c66fda9c"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 16, 1798213406.7445397, 0.021817176000695326, 'observed', '{"reply_seq":9,"position":0,"status":"ok","arguments_json":"{\"item\":\"茶\"}","result_json":"\"paid\"","error":"","declined":false}', 'running', 1798213406.753674);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 17, 1798213406.7665677, 0.005952888000138046, 'replied', '{"model":"scripted","provider":"8174cab47ccd25d1","text":"The tea is paid for.","reasoning":"","calls":[],"finish_reason":"stop","input_tokens":10,"output_tokens":5,"extra":{}}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f528ff420524457dab3', 18, 1798213406.7666464, 0, 'ended', '{"state":"succeeded","answer":"The tea is paid for.","error":""}', 'succeeded', 1798213406.773876);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 1, 1798213406.7943144, 0, 'started', '{"input":"Buy rice.","agent":{"name":"default","model":"default","instructions":"","tools":["*"],"max_steps":8,"timeout":300.0,"parallel_calls":"safe","view":""},"user":"ana","roles":[],"actor":"","address":"127.0.0.1","session":"shopping","context_json":"","timezone":"UTC","program":"","traceparent":"00-79e93aa1efa3d4b4b86653908156e0b3-76947d46f8d005be-03","caller_traceparent":""}', 'pending', 1798213406.799458);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 2, 1798213406.814604, 0, 'prepared', '{"tools_digest":"a68b02f0ecde395b2283fce8d876334d72f97791a644c3bdb18b980df060fd3c","history":["0663772f528ff420524457dab3"]}', 'running', 1798213406.81735);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 3, 1798213406.8328288, 0.01064035600029456, 'replied', '{"model":"scripted","provider":"8174cab47ccd25d1","text":"","reasoning":"","calls":[{"id":"call_10","tool":"look","arguments":"{\"item\": \"rice\"}","effect":"read","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213406.840635);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 4, 1798213406.8329794, 0, 'attempted', '{"reply_seq":3,"position":0,"attempt":"0663772f5839313c58139e32b0","span_id":"ca41b5246d1371f8"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 5, 1798213406.8578405, 0.014611551999223593, 'observed', '{"reply_seq":3,"position":0,"status":"ok","arguments_json":"{\"item\":\"rice\"}","result_json":"{\"item\":\"rice\",\"price\":12.5}","error":"","declined":false}', 'running', 1798213406.859695);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 6, 1798213406.8762887, 0.014530370999636943, 'replied', '{"model":"scripted","provider":"8174cab47ccd25d1","text":"","reasoning":"","calls":[{"id":"call_11","tool":"reserve","arguments":"{\"item\": \"rice\"}","effect":"write","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213406.883134);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 7, 1798213406.8764317, 0, 'attempted', '{"reply_seq":6,"position":0,"attempt":"0663772f58e2e55ce89601d878","span_id":"3bc20ec011f15a47"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 8, 1798213406.914603, 0.0276175079998211, 'observed', '{"reply_seq":6,"position":0,"status":"ok","arguments_json":"{\"item\":\"rice\"}","result_json":"\"reserved\"","error":"","declined":false}', 'running', 1798213406.919144);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 9, 1798213406.9304504, 0.009859634000349615, 'replied', '{"model":"scripted","provider":"8174cab47ccd25d1","text":"","reasoning":"","calls":[{"id":"call_12","tool":"pay","arguments":"{\"item\": \"rice\"}","effect":"write","cut":false,"truncated":false,"extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"extra":{}}', 'waiting_tool', 1798213406.93357);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 10, 1798213406.9305975, 0, 'attempted', '{"reply_seq":9,"position":0,"attempt":"0663772f59b6806d5c38b851c9","span_id":"c00fd806d9de76fa"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 11, 1798213406.9435592, 0.006473413000094297, 'approval_asked', '{"reply_seq":9,"position":0,"approval_id":"0663772f59e90fc3f35158f48e","arguments_json":"{\"item\":\"rice\"}","reason":"The tool asks for it.","roles":[],"allow_self":false,"expires_at":null}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663772f57a14029c63adf6550', 12, 1798213406.9436648, 0, 'paused', '{"requested":false,"by":""}', 'paused', 1798213406.947387);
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
