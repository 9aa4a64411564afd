import random
import time

from hermes_agent.decision.loop.steps import Ended, Observed, Prepared, Replied, Retried, ToolCall
from hermes_agent.decision.runs.store import deletion
from hermes_agent.decision.runs.store.search import index, terms
from hermes_agent.decision.runs.store.search.query import RunFilter, find
from hermes_agent.decision.runs.store.steplog import Visibility
from hermes_agent.store import Statement, ids

READY, EVERYONE = Prepared(tools_digest=""), Visibility(None)


def done(answer="Done.", state="succeeded"):
    return READY, Ended(state=state, answer=answer)


async def found(database, visibility=EVERYONE, before="", most=50, **wanted):
    return [run.run_id for run in await find(database, RunFilter(**wanted), visibility, before, most)]


async def test_a_run_is_found_at_work_at_its_end_and_after_a_retry(new_journal, runs_database):
    calls = (ToolCall(tool="Refund"), ToolCall(tool="look"))
    journal = await new_journal(READY, Replied(calls=calls), input="filler " * 50_000 + "Kiwi\0", session="Chat")
    own = [journal.state.run_id]
    assert await found(runs_database, search="kiwi", tool="refund", session="CHAT", state="waiting_tool") == own
    assert await found(runs_database, search="kiwi plum") == []

    journal.append(Observed(reply_seq=3, position=0, status="ok"))
    journal.append(Observed(reply_seq=3, position=1, status="error"))
    journal.append(Ended(state="failed", answer="plum"))
    await journal.commit()
    assert await found(runs_database, search="kiwi plum", tool="LOOK", problem="error", state="failed") == own
    assert await found(runs_database, tool="refund", problem="error") == []

    journal.append(Retried())
    await journal.commit()
    assert (await found(runs_database, search="kiwi"), await found(runs_database, search="plum")) == (own, [])
    for step in done("pear"):
        journal.append(step)
    await journal.commit(release=True)
    assert (await found(runs_database, search="kiwi pear"), await found(runs_database, search="plum")) == (own, [])


async def test_a_name_in_another_case_gives_no_right(new_journal, runs_database):
    lower, upper = [(await new_journal(*done(), user=user)).state.run_id for user in ("ana", "Ana")]
    await new_journal(READY, user="ANA", input="At work.")
    assert await found(runs_database, users=("aNa",), search="go") == [upper, lower]
    assert await found(runs_database, Visibility("ana", or_acted=True), users=("Ana",)) == [lower]


async def test_pages_hold_each_match_once_however_far_apart(new_journal, runs_database, monkeypatch):
    chance, moment, stored = random.Random(1), time.time(), []
    for number in range(90):
        moment -= chance.choice([1, 1, 5000, 90_000, 2e6, 2e7])
        monkeypatch.setattr("secrets.token_hex", lambda size: chance.randbytes(size).hex())
        monkeypatch.setattr("hermes_agent.store.ids._last", 0)
        with monkeypatch.context() as patch:
            patch.setattr("time.time_ns", lambda moment=moment: int(moment * 1e9))
            stored.append((await new_journal(*done("rare" if number % 30 == 29 else "usual"))).state.run_id)
    listed = []
    while page := await found(runs_database, before=listed[-1] if listed else "", most=40, search="go"):
        listed += page
    assert listed == stored
    assert await found(runs_database, search="rare") == stored[29::30]


async def test_the_longest_texts_fit_the_index(new_journal, runs_database):
    task, answer = (" ".join(f"{letter}{n}" for n in range(terms.MOST_TOKENS + 1)) for letter in "ab")
    journal, last = await new_journal(*done(answer), input=task), terms.MOST_TOKENS - 1
    assert await found(runs_database, search=f"a{last} b{last}") == [journal.state.run_id]


async def test_the_index_holds_no_word_and_loses_a_deleted_run(new_journal, runs_database):
    gone, kept = [(await new_journal(*done(), input="mulberry")).state.run_id for _ in range(2)]
    await runs_database.write(deletion.statements({gone: Statement("DELETE FROM runs WHERE run_id = ?", [gone])}))
    ((run_id, held),) = await runs_database.read("SELECT run_id, terms FROM run_search")
    assert (run_id, b"mulberry" in held) == (kept, False)
    assert await index.newest(runs_database, terms.of_query("mulberry"), ids.at(0), ids.LAST, 9) == [kept]
