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
CREATE TABLE public.marks (
    name text NOT NULL,
    value double precision NOT NULL
);
CREATE TABLE public.messages (
    key text NOT NULL,
    message_id text NOT NULL,
    root text NOT NULL,
    event_type text NOT NULL,
    publisher text NOT NULL,
    priority integer NOT NULL,
    state text NOT NULL,
    subscriber text NOT NULL,
    run_id text NOT NULL,
    expires double precision,
    due double precision NOT NULL,
    body text NOT NULL,
    version integer DEFAULT 0 NOT NULL,
    "position" bigint,
    relayed double precision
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
    cost double precision,
    memory_scope text DEFAULT ''::text NOT NULL,
    is_reset integer DEFAULT 0 NOT NULL,
    parent text DEFAULT ''::text NOT NULL,
    trigger text DEFAULT ''::text NOT NULL,
    woken integer DEFAULT 0 NOT NULL,
    holder text NOT NULL,
    epoch integer DEFAULT 1 NOT NULL,
    due double precision,
    lapses integer DEFAULT 0 NOT NULL,
    recovered integer DEFAULT 0 NOT NULL,
    has_turn integer DEFAULT 0 NOT NULL,
    signal text DEFAULT ''::text NOT NULL,
    signal_by text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.schedules (
    name text NOT NULL,
    rule text NOT NULL,
    checked double precision NOT NULL,
    run_id text DEFAULT ''::text NOT NULL,
    note text DEFAULT ''::text NOT NULL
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
CREATE TABLE public.tool_vectors (
    digest text NOT NULL,
    vector text NOT NULL,
    made double precision NOT NULL
);
INSERT INTO public.approvals VALUES ('0663ce73ee3b63ec07654a9e8a', '0663ce73eca9b857a57f862b67', 'transfer', '[]', '{"reply_seq":6,"position":0,"approval_id":"0663ce73ee3b63ec07654a9e8a","arguments_json":"{\"amount\":300}","reason":"An earlier call of `transfer` in this run may or may not have happened, so this could repeat it.","roles":[],"allow_self":false,"expires_at":null}');
INSERT INTO public.formats VALUES ('store', 1);
INSERT INTO public.formats VALUES ('ledger', 1);
INSERT INTO public.formats VALUES ('runs', 1);
INSERT INTO public.formats VALUES ('tool_vectors', 1);
INSERT INTO public.formats VALUES ('triggers', 1);
INSERT INTO public.identity VALUES (1, '188c0eca97deaaa0');
INSERT INTO public.ledger VALUES ('0663ce73e4db38cf59fd9be761', 'tools', '127.0.0.1:44933', 'ed1b7a976d1a12f9', 1798588249.113607, NULL);
INSERT INTO public.ledger VALUES ('0663ce73e70d8cd058ba2fcfb0', 'tools', '127.0.0.1:44933', 'ed1b7a976d1a12f9', 1798588249.229708, NULL);
INSERT INTO public.ledger VALUES ('0663ce73e900f0d4483306f0be', 'tools', '127.0.0.1:44933', 'ed1b7a976d1a12f9', 1798588249.349358, NULL);
INSERT INTO public.ledger VALUES ('0663ce73eb5328fc2bbb8e2ca6', 'tools', '127.0.0.1:44933', 'ed1b7a976d1a12f9', 1798588249.493175, NULL);
INSERT INTO public.ledger VALUES ('0663ce73ed4f3a23b01d689540', 'tools', '127.0.0.1:44933', 'ed1b7a976d1a12f9', 1798588249.624368, NULL);
INSERT INTO public.ledger_floor VALUES ('0');
INSERT INTO public.runs VALUES ('0663ce73eca9b857a57f862b67', 'ana', '', '', 'default', '', 'Pay 3, then 300.', '7fa7e781961ae8c75a78326efdc22997', 1798588219.5667448, 'cec7c4748b013d42dc3ec98601831412', '13bcaa3b015ffa39d6d626633e2c3185b8cebe8d330ea604442e56b0f650b655', 'paused', 9, NULL, '', NULL, 20, 10, NULL, '', 0, '', '', 0, '', 1, NULL, 0, 0, 0, '', '');
INSERT INTO public.runs VALUES ('0663ce73e41004d46fd410d509', 'ana', '', '', 'default', '', 'Pay 100.', '193145ae927488f868046aa4aee759b1', 1798588219.0031135, '9fd1219073eaa6fd82f1a7f467aea0ee', '9667393dacc27aed17cd9457d452fa564bca083e86e613f53dd96e5b10af8376', 'succeeded', 7, 'Paid.', '', 1798588219.151771, 20, 10, NULL, '', 0, '', '', 0, '', 1, NULL, 0, 0, 0, '', '');
INSERT INTO public.runs VALUES ('0663ce73e688c5b95906b3c061', 'ana', '', '', 'default', '', 'Refund.', '86b5dba1c96811e6b32484748f7a0cd2', 1798588219.1650755, '69b3348a133ed046d4724f5c11d3b3f2', '1bc760503c198ddd6f76db7e43137be5145cc9949e6add9503b2b48c00c49854', 'succeeded', 7, 'Not refunded.', '', 1798588219.2677171, 20, 10, NULL, '', 0, '', '', 0, '', 1, NULL, 0, 0, 0, '', '');
INSERT INTO public.runs VALUES ('0663ce73ea9f4709d8b09d8ad7', 'ana', '', '', 'default', '', 'Pay 2.', 'b6de49d86abb7ccf4d058924ab5f7f78', 1798588219.4419446, NULL, '', 'succeeded', 7, 'Perhaps.', '', 1798588219.5293992, 20, 10, NULL, '', 0, '0663ce73ea22571bffda6831a4', '', 0, '', 1, NULL, 0, 0, 0, '', '');
INSERT INTO public.runs VALUES ('0663ce73e8726aecb7c739b87a', 'ana', '', 'chat', 'default', '', 'Pay 1.', '39e080c769c3838b0d36d65f67f072dc', 1798588219.2904167, '248e89be101c3c161da28a27cb156341', '068a94a87b1a2a0639931d6fab575aae17923a9ae5c0bd497e50f4e850368254', 'succeeded', 7, 'Perhaps.', '', 1798588219.3795872, 20, 10, NULL, '', 0, '', '', 0, '', 1, NULL, 0, 0, 0, '', '');
INSERT INTO public.runs VALUES ('0663ce73ea22571bffda6831a4', 'ana', '', 'team', 'team:payers', '', 'Pay 2.', 'b6de49d86abb7ccf4d058924ab5f7f78', 1798588219.4009733, '1eaf3a4fa166b511b3ccea0eccff0b76', '15f7391c9c2cdcc4f4d020d6149468eb3f5bc3fc26ad023f280d188328a8c491', 'succeeded', 8, 'Perhaps.', '', 1798588219.5466263, 20, 10, NULL, '', 0, '', '', 0, '', 1, NULL, 0, 0, 0, '', '');
INSERT INTO public.steps VALUES ('0663ce73e41004d46fd410d509', 1, 1798588219.0031135, 0, 'started', '{"input":"Pay 100.","agent":{"name":"default","model":"default","instructions":"","tools":["*"],"max_steps":8,"timeout":300.0,"parallel_calls":"safe","view":"","token_budget":null,"no_progress_threshold":3,"plan":false,"require_tool":false,"check_relevance":false,"output_schema_json":"","max_tools":40,"delegates":{}},"user":"ana","roles":[],"actor":"","address":"127.0.0.1","session":"","context_json":"","suggested_steps":[],"memory_scope":"","fact_seconds":0.0,"timezone":"UTC","team":[],"tool":"","trigger":"","due":null,"parent":"","depth":0,"runs_left":100,"unknown":[],"crashed":{},"program":"","traceparent":"00-193145ae927488f868046aa4aee759b1-e2f4dd84e32d8a24-03","caller_traceparent":""}', 'pending', 1798588219.016448);
INSERT INTO public.steps VALUES ('0663ce73e41004d46fd410d509', 2, 1798588219.0379906, 0, 'prepared', '{"tools_digest":"d3b247321ba4d13979eb282d98b5f1836e1da11cfbea81387c4d526d0e788fcb","history":[],"dialogue":[],"selected":null}', 'running', 1798588219.042333);
INSERT INTO public.steps VALUES ('0663ce73e41004d46fd410d509', 3, 1798588219.05482, 0.008604705999914586, 'replied', '{"model":"scripted","provider":"a3a1927687fdff9e","text":"","reasoning":"","calls":[{"id":"call_7","tool":"transfer","arguments":"{\"amount\": 100}","effect":"write","cut":false,"truncated":false,"builtin":false,"refusal":"","extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"cost":null,"estimate":137,"final":false,"extra":{}}', 'waiting_tool', 1798588219.065296);
INSERT INTO public.steps VALUES ('0663ce73e41004d46fd410d509', 4, 1798588219.054934, 0, 'attempted', '{"reply_seq":3,"position":0,"attempt":"0663ce73e4db38cf59fd9be761","span_id":"dc8eac1dbab6bac4"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73e41004d46fd410d509', 5, 1798588219.130954, 0.05646684399971491, 'observed', '{"reply_seq":3,"position":0,"status":"ok","arguments_json":"{\"amount\":100}","result_json":"{\"status\":\"error\"}","preview_json":"","error":"","declined":false,"rule":""}', 'running', 1798588219.133411);
INSERT INTO public.steps VALUES ('0663ce73e41004d46fd410d509', 6, 1798588219.1516964, 0.00509665000026871, 'replied', '{"model":"scripted","provider":"a3a1927687fdff9e","text":"Paid.","reasoning":"","calls":[],"finish_reason":"stop","input_tokens":10,"output_tokens":5,"cost":null,"estimate":210,"final":false,"extra":{}}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73e41004d46fd410d509', 7, 1798588219.151771, 0, 'ended', '{"state":"succeeded","answer":"Paid.","output_json":"","error":""}', 'succeeded', 1798588219.155004);
INSERT INTO public.steps VALUES ('0663ce73e688c5b95906b3c061', 1, 1798588219.1650755, 0, 'started', '{"input":"Refund.","agent":{"name":"default","model":"default","instructions":"","tools":["*"],"max_steps":8,"timeout":300.0,"parallel_calls":"safe","view":"","token_budget":null,"no_progress_threshold":3,"plan":false,"require_tool":false,"check_relevance":false,"output_schema_json":"","max_tools":40,"delegates":{}},"user":"ana","roles":[],"actor":"","address":"127.0.0.1","session":"","context_json":"","suggested_steps":[],"memory_scope":"","fact_seconds":0.0,"timezone":"UTC","team":[],"tool":"","trigger":"","due":null,"parent":"","depth":0,"runs_left":100,"unknown":[],"crashed":{},"program":"","traceparent":"00-86b5dba1c96811e6b32484748f7a0cd2-759bb4b77abcbb0c-03","caller_traceparent":""}', 'pending', 1798588219.172507);
INSERT INTO public.steps VALUES ('0663ce73e688c5b95906b3c061', 2, 1798588219.1853926, 0, 'prepared', '{"tools_digest":"d3b247321ba4d13979eb282d98b5f1836e1da11cfbea81387c4d526d0e788fcb","history":[],"dialogue":[],"selected":null}', 'running', 1798588219.188751);
INSERT INTO public.steps VALUES ('0663ce73e688c5b95906b3c061', 3, 1798588219.1987853, 0.004100996000033774, 'replied', '{"model":"scripted","provider":"a3a1927687fdff9e","text":"","reasoning":"","calls":[{"id":"call_8","tool":"refund","arguments":"{}","effect":"write","cut":false,"truncated":false,"builtin":false,"refusal":"","extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"cost":null,"estimate":135,"final":false,"extra":{}}', 'waiting_tool', 1798588219.202172);
INSERT INTO public.steps VALUES ('0663ce73e688c5b95906b3c061', 4, 1798588219.1988873, 0, 'attempted', '{"reply_seq":3,"position":0,"attempt":"0663ce73e70d8cd058ba2fcfb0","span_id":"58f60a944b6895a6"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73e688c5b95906b3c061', 5, 1798588219.2518134, 0.03581480799994097, 'observed', '{"reply_seq":3,"position":0,"status":"error","arguments_json":"{}","result_json":"","preview_json":"","error":"It has ,\"status\":\"ok\", already.","declined":true,"rule":""}', 'running', 1798588219.254825);
INSERT INTO public.steps VALUES ('0663ce73e688c5b95906b3c061', 6, 1798588219.267623, 0.010781691000374849, 'replied', '{"model":"scripted","provider":"a3a1927687fdff9e","text":"Not refunded.","reasoning":"","calls":[],"finish_reason":"stop","input_tokens":10,"output_tokens":5,"cost":null,"estimate":208,"final":false,"extra":{}}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73e688c5b95906b3c061', 7, 1798588219.2677171, 0, 'ended', '{"state":"succeeded","answer":"Not refunded.","output_json":"","error":""}', 'succeeded', 1798588219.274021);
INSERT INTO public.steps VALUES ('0663ce73e8726aecb7c739b87a', 1, 1798588219.2904167, 0, 'started', '{"input":"Pay 1.","agent":{"name":"default","model":"default","instructions":"","tools":["*"],"max_steps":8,"timeout":300.0,"parallel_calls":"safe","view":"","token_budget":null,"no_progress_threshold":3,"plan":false,"require_tool":false,"check_relevance":false,"output_schema_json":"","max_tools":40,"delegates":{}},"user":"ana","roles":[],"actor":"","address":"127.0.0.1","session":"chat","context_json":"","suggested_steps":[],"memory_scope":"","fact_seconds":0.0,"timezone":"UTC","team":[],"tool":"","trigger":"","due":null,"parent":"","depth":0,"runs_left":100,"unknown":[],"crashed":{},"program":"","traceparent":"00-39e080c769c3838b0d36d65f67f072dc-c355b0e34a79793c-03","caller_traceparent":""}', 'pending', 1798588219.291913);
INSERT INTO public.steps VALUES ('0663ce73e8726aecb7c739b87a', 2, 1798588219.3124077, 0, 'prepared', '{"tools_digest":"d3b247321ba4d13979eb282d98b5f1836e1da11cfbea81387c4d526d0e788fcb","history":[],"dialogue":[],"selected":null}', 'running', 1798588219.319091);
INSERT INTO public.steps VALUES ('0663ce73e8726aecb7c739b87a', 3, 1798588219.32661, 0.0042597339997882955, 'replied', '{"model":"scripted","provider":"a3a1927687fdff9e","text":"","reasoning":"","calls":[{"id":"call_9","tool":"transfer","arguments":"{\"amount\": 1}","effect":"write","cut":false,"truncated":false,"builtin":false,"refusal":"","extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"cost":null,"estimate":136,"final":false,"extra":{}}', 'waiting_tool', 1798588219.332261);
INSERT INTO public.steps VALUES ('0663ce73e8726aecb7c739b87a', 4, 1798588219.3267303, 0, 'attempted', '{"reply_seq":3,"position":0,"attempt":"0663ce73e900f0d4483306f0be","span_id":"80b47980a0e13704"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73e8726aecb7c739b87a', 5, 1798588219.3688307, 0.028006091999941418, 'observed', '{"reply_seq":3,"position":0,"status":"outcome_unknown","arguments_json":"{\"amount\":1}","result_json":"","preview_json":"","error":"OutcomeUnknown: The bank did not answer. The write may or may not have happened. Check before repeating it.","declined":false,"rule":""}', 'running', 1798588219.374541);
INSERT INTO public.steps VALUES ('0663ce73e8726aecb7c739b87a', 6, 1798588219.3795154, 0.003732156000296527, 'replied', '{"model":"scripted","provider":"a3a1927687fdff9e","text":"Perhaps.","reasoning":"","calls":[],"finish_reason":"stop","input_tokens":10,"output_tokens":5,"cost":null,"estimate":234,"final":false,"extra":{}}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73e8726aecb7c739b87a', 7, 1798588219.3795872, 0, 'ended', '{"state":"succeeded","answer":"Perhaps.","output_json":"","error":""}', 'succeeded', 1798588219.391141);
INSERT INTO public.steps VALUES ('0663ce73eca9b857a57f862b67', 8, 1798588219.6693914, 0.004773805000240827, 'approval_asked', '{"reply_seq":6,"position":0,"approval_id":"0663ce73ee3b63ec07654a9e8a","arguments_json":"{\"amount\":300}","reason":"An earlier call of `transfer` in this run may or may not have happened, so this could repeat it.","roles":[],"allow_self":false,"expires_at":null}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73eca9b857a57f862b67', 9, 1798588219.669447, 0, 'paused', '{"requested":false,"on_children":null,"by":""}', 'paused', 1798588219.674128);
INSERT INTO public.steps VALUES ('0663ce73ea22571bffda6831a4', 1, 1798588219.4009733, 0, 'started', '{"input":"Pay 2.","agent":{"name":"team:payers","model":"default","instructions":"","tools":[],"max_steps":8,"timeout":3600.0,"parallel_calls":"safe","view":"","token_budget":null,"no_progress_threshold":3,"plan":false,"require_tool":false,"check_relevance":false,"output_schema_json":"","max_tools":40,"delegates":{}},"user":"ana","roles":[],"actor":"","address":"127.0.0.1","session":"team","context_json":"","suggested_steps":[],"memory_scope":"","fact_seconds":0.0,"timezone":"UTC","team":[[{"agent":"default","task":""}]],"tool":"","trigger":"","due":null,"parent":"","depth":0,"runs_left":100,"unknown":[],"crashed":{},"program":"","traceparent":"00-b6de49d86abb7ccf4d058924ab5f7f78-60e4addab4187bdd-03","caller_traceparent":""}', 'pending', 1798588219.406012);
INSERT INTO public.steps VALUES ('0663ce73ea22571bffda6831a4', 2, 1798588219.432481, 0, 'prepared', '{"tools_digest":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855","history":[],"dialogue":[],"selected":null}', 'running', 1798588219.434695);
INSERT INTO public.steps VALUES ('0663ce73ea22571bffda6831a4', 3, 1798588219.4325812, 0, 'replied', '{"model":"","provider":"","text":"","reasoning":"","calls":[{"id":"","tool":"delegate","arguments":"{\"agent\":\"default\",\"task\":\"\"}","effect":"idempotent","cut":false,"truncated":false,"builtin":true,"refusal":"","extra":{}}],"finish_reason":"stop","input_tokens":0,"output_tokens":0,"cost":null,"estimate":0,"final":false,"extra":{}}', 'waiting_tool', 1798588219.43491);
INSERT INTO public.steps VALUES ('0663ce73ea22571bffda6831a4', 4, 1798588219.4327998, 0, 'delegated', '{"reply_seq":3,"position":0,"run_id":"0663ce73ea9f4709d8b09d8ad7"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73ea9f4709d8b09d8ad7', 1, 1798588219.4419446, 0, 'started', '{"input":"Pay 2.","agent":{"name":"default","model":"default","instructions":"","tools":["*"],"max_steps":8,"timeout":300.0,"parallel_calls":"safe","view":"","token_budget":null,"no_progress_threshold":3,"plan":false,"require_tool":false,"check_relevance":false,"output_schema_json":"","max_tools":40,"delegates":{}},"user":"ana","roles":[],"actor":"","address":"127.0.0.1","session":"","context_json":"","suggested_steps":[],"memory_scope":"","fact_seconds":0.0,"timezone":"UTC","team":[],"tool":"","trigger":"","due":null,"parent":"0663ce73ea22571bffda6831a4","depth":0,"runs_left":100,"unknown":[],"crashed":{},"program":"","traceparent":"00-b6de49d86abb7ccf4d058924ab5f7f78-daf93ce6d14d0c8c-03","caller_traceparent":"00-b6de49d86abb7ccf4d058924ab5f7f78-60e4addab4187bdd-03"}', 'pending', 1798588219.450057);
INSERT INTO public.steps VALUES ('0663ce73ea9f4709d8b09d8ad7', 2, 1798588219.458742, 0, 'prepared', '{"tools_digest":"d3b247321ba4d13979eb282d98b5f1836e1da11cfbea81387c4d526d0e788fcb","history":[],"dialogue":[],"selected":null}', 'running', 1798588219.468387);
INSERT INTO public.steps VALUES ('0663ce73ea9f4709d8b09d8ad7', 3, 1798588219.4787478, 0.008322689000124228, 'replied', '{"model":"scripted","provider":"a3a1927687fdff9e","text":"","reasoning":"","calls":[{"id":"call_10","tool":"transfer","arguments":"{\"amount\": 2}","effect":"write","cut":false,"truncated":false,"builtin":false,"refusal":"","extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"cost":null,"estimate":136,"final":false,"extra":{}}', 'waiting_tool', 1798588219.481139);
INSERT INTO public.steps VALUES ('0663ce73ea9f4709d8b09d8ad7', 4, 1798588219.4788501, 0, 'attempted', '{"reply_seq":3,"position":0,"attempt":"0663ce73eb5328fc2bbb8e2ca6","span_id":"edec0374b1296599"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73ea9f4709d8b09d8ad7', 5, 1798588219.5158484, 0.030102606000127707, 'observed', '{"reply_seq":3,"position":0,"status":"outcome_unknown","arguments_json":"{\"amount\":2}","result_json":"","preview_json":"","error":"OutcomeUnknown: The bank did not answer. The write may or may not have happened. Check before repeating it.","declined":false,"rule":""}', 'running', 1798588219.51856);
INSERT INTO public.steps VALUES ('0663ce73ea9f4709d8b09d8ad7', 6, 1798588219.5293202, 0.006746428000042215, 'replied', '{"model":"scripted","provider":"a3a1927687fdff9e","text":"Perhaps.","reasoning":"","calls":[],"finish_reason":"stop","input_tokens":10,"output_tokens":5,"cost":null,"estimate":235,"final":false,"extra":{}}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73ea9f4709d8b09d8ad7', 7, 1798588219.5293992, 0, 'ended', '{"state":"succeeded","answer":"Perhaps.","output_json":"","error":""}', 'succeeded', 1798588219.540715);
INSERT INTO public.steps VALUES ('0663ce73ea22571bffda6831a4', 5, 1798588219.5464606, 0, 'returned', '{"reply_seq":3,"position":0,"state":"succeeded","unknown":["transfer"],"crashed":{},"runs":1,"spent":30,"input_tokens":20,"output_tokens":10,"cost":null}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73ea22571bffda6831a4', 6, 1798588219.546519, 0.0874567114187812, 'observed', '{"reply_seq":3,"position":0,"status":"ok","arguments_json":"","result_json":"\"Perhaps.\"","preview_json":"","error":"","declined":false,"rule":""}', 'running', 1798588219.553289);
INSERT INTO public.steps VALUES ('0663ce73ea22571bffda6831a4', 7, 1798588219.5466156, 0, 'replied', '{"model":"","provider":"","text":"Perhaps.","reasoning":"","calls":[],"finish_reason":"stop","input_tokens":0,"output_tokens":0,"cost":null,"estimate":0,"final":false,"extra":{}}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73ea22571bffda6831a4', 8, 1798588219.5466263, 0, 'ended', '{"state":"succeeded","answer":"Perhaps.","output_json":"","error":""}', 'succeeded', 1798588219.554988);
INSERT INTO public.steps VALUES ('0663ce73eca9b857a57f862b67', 1, 1798588219.5667448, 0, 'started', '{"input":"Pay 3, then 300.","agent":{"name":"default","model":"default","instructions":"","tools":["*"],"max_steps":8,"timeout":300.0,"parallel_calls":"safe","view":"","token_budget":null,"no_progress_threshold":3,"plan":false,"require_tool":false,"check_relevance":false,"output_schema_json":"","max_tools":40,"delegates":{}},"user":"ana","roles":[],"actor":"","address":"127.0.0.1","session":"","context_json":"","suggested_steps":[],"memory_scope":"","fact_seconds":0.0,"timezone":"UTC","team":[],"tool":"","trigger":"","due":null,"parent":"","depth":0,"runs_left":100,"unknown":[],"crashed":{},"program":"","traceparent":"00-7fa7e781961ae8c75a78326efdc22997-e621d24ad888a6df-03","caller_traceparent":""}', 'pending', 1798588219.577829);
INSERT INTO public.steps VALUES ('0663ce73eca9b857a57f862b67', 2, 1798588219.5892613, 0, 'prepared', '{"tools_digest":"d3b247321ba4d13979eb282d98b5f1836e1da11cfbea81387c4d526d0e788fcb","history":[],"dialogue":[],"selected":null}', 'running', 1798588219.591204);
INSERT INTO public.steps VALUES ('0663ce73eca9b857a57f862b67', 3, 1798588219.6088128, 0.005880677000277501, 'replied', '{"model":"scripted","provider":"a3a1927687fdff9e","text":"","reasoning":"","calls":[{"id":"call_11","tool":"transfer","arguments":"{\"amount\": 3}","effect":"write","cut":false,"truncated":false,"builtin":false,"refusal":"","extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"cost":null,"estimate":140,"final":false,"extra":{}}', 'waiting_tool', 1798588219.611253);
INSERT INTO public.steps VALUES ('0663ce73eca9b857a57f862b67', 4, 1798588219.608916, 0, 'attempted', '{"reply_seq":3,"position":0,"attempt":"0663ce73ed4f3a23b01d689540","span_id":"2c899c233636a941"}', NULL, NULL);
INSERT INTO public.steps VALUES ('0663ce73eca9b857a57f862b67', 5, 1798588219.6364586, 0.019847679999656975, 'observed', '{"reply_seq":3,"position":0,"status":"outcome_unknown","arguments_json":"{\"amount\":3}","result_json":"","preview_json":"","error":"OutcomeUnknown: The bank did not answer. The write may or may not have happened. Check before repeating it.","declined":false,"rule":""}', 'running', 1798588219.645801);
INSERT INTO public.steps VALUES ('0663ce73eca9b857a57f862b67', 6, 1798588219.6583188, 0.005677396999999473, 'replied', '{"model":"scripted","provider":"a3a1927687fdff9e","text":"","reasoning":"","calls":[{"id":"call_12","tool":"transfer","arguments":"{\"amount\": 300}","effect":"write","cut":false,"truncated":false,"builtin":false,"refusal":"","extra":{}}],"finish_reason":"tool_calls","input_tokens":10,"output_tokens":5,"cost":null,"estimate":239,"final":false,"extra":{}}', 'waiting_tool', 1798588219.661871);
INSERT INTO public.steps VALUES ('0663ce73eca9b857a57f862b67', 7, 1798588219.6584206, 0, 'attempted', '{"reply_seq":6,"position":0,"attempt":"0663ce73ee109c7d270eec51f4","span_id":"380ef095ddeb5fe4"}', NULL, NULL);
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
ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_message_id_key UNIQUE (message_id);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (run_id, seq);
ALTER TABLE ONLY public.tool_vectors
    ADD CONSTRAINT tool_vectors_pkey PRIMARY KEY (digest);
CREATE INDEX approvals_by_run ON public.approvals USING btree (run_id);
CREATE INDEX calls_by_time ON public.calls USING btree (attempted_at);
CREATE INDEX messages_by_position ON public.messages USING btree ("position");
CREATE INDEX messages_by_publisher ON public.messages USING btree (publisher, key);
CREATE INDEX messages_by_root ON public.messages USING btree (root, key);
CREATE INDEX messages_by_state ON public.messages USING btree (state, key);
CREATE INDEX messages_expiring ON public.messages USING btree (expires) WHERE ((state = 'queued'::text) AND (expires IS NOT NULL));
CREATE INDEX messages_outbox ON public.messages USING btree (priority DESC, key) WHERE ((state = 'queued'::text) AND (relayed IS NULL));
CREATE INDEX messages_processing ON public.messages USING btree (subscriber) WHERE (state = 'processing'::text);
CREATE INDEX messages_queued ON public.messages USING btree (subscriber, priority DESC, key) WHERE (state = 'queued'::text);
CREATE UNIQUE INDEX one_turn_in_session ON public.runs USING btree (owner, session) WHERE (has_turn = 1);
CREATE INDEX runs_by_actor ON public.runs USING btree (actor, run_id) WHERE (actor <> ''::text);
CREATE INDEX runs_by_owner ON public.runs USING btree (owner, run_id);
CREATE UNIQUE INDEX runs_by_request ON public.runs USING btree (owner, request_key) WHERE (request_key IS NOT NULL);
CREATE INDEX runs_by_session ON public.runs USING btree (owner, session, run_id) WHERE (session <> ''::text);
CREATE INDEX runs_by_trace ON public.runs USING btree (trace_id);
CREATE INDEX runs_due ON public.runs USING btree (due) WHERE (due IS NOT NULL);
CREATE INDEX runs_ended ON public.runs USING btree (end_time) WHERE (end_time IS NOT NULL);
CREATE INDEX runs_held ON public.runs USING btree (holder) WHERE (holder <> ''::text);
CREATE INDEX runs_open_in_session ON public.runs USING btree (owner, session) WHERE ((session <> ''::text) AND (end_time IS NULL));
CREATE INDEX runs_remembered ON public.runs USING btree (memory_scope, run_id) WHERE (memory_scope <> ''::text);
CREATE INDEX runs_triggered ON public.runs USING btree (trigger) WHERE ((trigger <> ''::text) AND (end_time IS NULL));
CREATE INDEX steps_by_change ON public.steps USING btree (changed_at) WHERE (changed_at IS NOT NULL);
