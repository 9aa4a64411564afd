import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test } from "node:test";
import { z } from "zod";
import { OutcomeUnknown, ToolError, type ToolOptions, tool } from "../src/index.js";
import { serving } from "./harness.js";

const named = <A, R>(name: string, rest: Omit<ToolOptions<A, R>, "name" | "description">) =>
  tool({ name, description: "For a test.", ...rest });

test("a tool is described, and gets typed arguments and its context", async (t) => {
  const greet = named("greet", {
    parameters: z.object({ who: z.string().describe("A name."), times: z.number().default(2) }),
    timeout: 1.5,
    run: ({ who, times }, c) => [who.repeat(times), c.user, c.roles, c.callKey, c.context, c.claims],
  });
  const twins = [named("twin", { run() {} }), named("twin", { run() {} })];
  const { describe, invoke } = await serving(t, [greet, ...twins]);
  const { tools, digest, problems } = await describe();
  const schema = JSON.parse(tools[0]?.parametersJson ?? "");
  assert.deepEqual([schema.required, schema.properties.who.description], [["who"], "A name."]);
  assert.deepEqual([tools[0]?.effect, tools[0]?.timeout], ["EFFECT_WRITE", { seconds: 1, nanos: 5e8 }]);
  assert.deepEqual([tools.length, problems], [1, ["Duplicate tool name `twin`. Rename one."]]);
  assert.deepEqual((await describe({ knownDigest: digest })).tools, []);
  const context = { user: "ada", roles: ["ops"], callKey: "k", contextJson: '{"a":1}', claimsJson: '{"c":2}' };
  const { resultJson } = await invoke("greet", { argumentsJson: '{"who":"x"}', context });
  assert.equal(resultJson, '["xx","ada",["ops"],"k",{"a":1},{"c":2}]');
  assert.match((await invoke("greet", { argumentsJson: '{"who":1}' })).error, /^`who`: .*expected string/);
  assert.equal((await invoke("absent")).status, "CALL_STATUS_NOT_FOUND");
  assert.equal((await invoke("greet", { processId: "another" })).status, "CALL_STATUS_UNAVAILABLE");
  const delivered = async (count: string) =>
    (await invoke("greet", { processId: "another", attempt: "1" }, 30_000, { "x-envoy-attempt-count": count })).status;
  assert.equal(await delivered("1"), "CALL_STATUS_UNAVAILABLE");
  assert.equal(await delivered("2"), "CALL_STATUS_OUTCOME_UNKNOWN");
});

test("a wrong option throws where the tool is defined", () => {
  for (const [options, complaint] of [
    [{ name: "a b" }, /a name is/],
    [{ effect: "delete" }, /effect must/],
    [{ timeout: 0 }, /timeout must/],
    [{ maxConcurrency: 1.5 }, /maxConcurrency must/],
    [{ requiresConfirm: true }, /no option `requiresConfirm`/],
    [{ parameters: { city: z.string() } }, /must be z.object/],
    [{ parameters: z.object({ day: z.symbol() }) }, /JSON has no symbol/],
  ] as const) {
    assert.throws(() => tool({ name: "a", description: "", run() {}, ...(options as object) }), complaint);
  }
});

test("large integers stay exact or are refused, and so is broken JSON", async (t) => {
  const { invoke } = await serving(t, [
    named("echo", { parameters: { type: "object" }, run: (given) => given }),
    named("next", { parameters: z.object({ n: z.coerce.bigint() }), run: ({ n }) => n + 1n }),
    named("float", { parameters: z.object({ n: z.number() }), run: ({ n }) => n }),
  ]);
  const text = '{"n":[9007199254740993,-18446744073709551617,0.5],"s":"\\"9007199254740993[","__proto__":{"a":1}}';
  assert.equal((await invoke("echo", { argumentsJson: text })).resultJson, text);
  const argumentsJson = '{"n":9007199254740993}';
  assert.equal((await invoke("next", { argumentsJson })).resultJson, "9007199254740994");
  assert.match((await invoke("float", { argumentsJson })).error, /beyond 2\^53/);
  for (const argumentsJson of ["[]", "{", '{"n":1e999}', `{"n":${"[".repeat(200)}${"]".repeat(200)}}`]) {
    assert.equal((await invoke("echo", { argumentsJson })).status, "CALL_STATUS_INVALID_ARGUMENTS");
  }
});

test("a result that cannot be delivered fails a read, and leaves a write ok", async (t) => {
  const run = () => "é".repeat(2 ** 23);
  const { invoke } = await serving(t, [
    named("read", { effect: "read", run }),
    named("write", { run }),
    named("fits", { run: () => "x".repeat(2 ** 24 - 2) }),
    named("viewed", {
      run: () => ({ ids: new Set([1]), raw: "private" }),
      cleaner: ({ ids }) => ids,
      views: { broken: ({ raw }) => BigInt(raw) },
    }),
  ]);
  assert.match((await invoke("read")).error, /over the limit of 16 MiB/);
  assert.match((await invoke("write")).resultJson, /succeeded.*over the limit/);
  assert.equal((await invoke("fits")).resultJson.length, 2 ** 24);
  assert.equal((await invoke("viewed", { view: "constructor" })).resultJson, "[1]");
  assert.match((await invoke("viewed", { view: "broken" })).resultJson, /its cleaner threw SyntaxError\."/);
});

test("what a tool throws decides its status", async (t) => {
  const web = createServer((request) => request.url === "/drop" && request.socket.destroy()).listen(0, "127.0.0.1");
  await once(web, "listening");
  const url = `http://127.0.0.1:${(web.address() as AddressInfo).port}`;
  let act: () => unknown;
  const run = () => act();
  const { invoke } = await serving(t, [named("write", { run }), named("read", { effect: "read", run })]);
  const ending = async (name: string, action: () => unknown) => {
    act = action;
    const { status, transient, declined } = await invoke(name);
    return `${status.slice(12)}${transient ? " transient" : ""}${declined ? " declined" : ""}`;
  };
  assert.equal(await ending("write", () => fetch(`${url}/drop`)), "OUTCOME_UNKNOWN");
  assert.equal(await ending("read", () => fetch(`${url}/drop`)), "ERROR transient");
  assert.equal(await ending("write", () => fetch(url, { signal: AbortSignal.timeout(20) })), "OUTCOME_UNKNOWN");
  const carriers = (status: number) => [
    { cause: new Response(null, { status }) },
    { response: { status } },
    { response: { statusCode: status } },
    { statusCode: status },
    { $metadata: { httpStatusCode: status } },
  ];
  for (const status of [303, 404, 408, 500, 502, 503, 504, 524]) {
    const stated = status === 404 || status === 500;
    for (const carrier of carriers(status)) {
      const fail = () => Promise.reject(Object.assign(new Error("The shop failed."), carrier));
      assert.equal(await ending("write", fail), stated ? "ERROR" : "OUTCOME_UNKNOWN");
      assert.equal(await ending("read", fail), stated ? "ERROR" : "ERROR transient");
      const decline = () => fail().catch((cause) => Promise.reject(new ToolError("No.", { cause })));
      assert.equal(await ending("write", decline), stated ? "ERROR declined" : "OUTCOME_UNKNOWN");
      assert.equal(await ending("read", decline), "ERROR declined");
    }
  }
  const moved = Object.assign(new Error("Moved."), { status: 303, config: { method: "get" } });
  assert.equal(await ending("write", () => Promise.reject(moved)), "ERROR");
  web.close().closeAllConnections();
  await once(web, "close");
  assert.equal(await ending("write", () => fetch(url.replace("http:", "https:"))), "ERROR transient");
  assert.equal(await ending("write", () => Promise.reject(new OutcomeUnknown("No reply."))), "OUTCOME_UNKNOWN");
  assert.equal(await ending("write", () => Promise.reject(new ToolError("No."))), "ERROR declined");
  assert.equal(await ending("write", () => Promise.reject(null)), "ERROR");
  act = () => Promise.reject(new Error("bad token=abc at db://ada:hunter2@host"));
  assert.equal((await invoke("write")).error, "Error: bad token=*** at db://***@host");
});

test("of a concealed call's error, only the type is logged", async (t) => {
  const fail = () => {
    throw new RangeError("The code is 4711.");
  };
  const { invoke } = await serving(t, [named("tool", { run: fail }), named("cleaned", { run() {}, cleaner: fail })]);
  const write = t.mock.method(process.stderr, "write", () => true);
  for (const name of ["tool", "cleaned"]) {
    for (const concealed of [true, false]) {
      write.mock.resetCalls();
      await invoke(name, { concealed });
      const logged = write.mock.calls.map((call) => call.arguments[0]).join();
      assert.deepEqual([logged.includes("RangeError"), logged.includes("4711")], [true, !concealed]);
    }
  }
});
