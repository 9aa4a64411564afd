import asyncio

import pytest

from hermes_wire.fair_queue import FairQueue, QueueFull, QueueTimeout


class Work:
    """Jobs are named like `a1`, for the user `a`. Each holds its slot until it is ended."""

    def __init__(self, queue):
        self.queue, self.started, self.refused, self.tasks = queue, [], [], {}

    async def add(self, names, size=0):
        for name in names.split():
            self.tasks[name] = asyncio.create_task(self._job(name, size))
            await self._settle()

    async def end(self, *names):
        for name in names:
            self.tasks[name].cancel()
        await self._settle()

    async def drain(self):
        for name in self.started:  # The list grows as slots come free.
            await self.end(name)
        assert (self.queue.taken, self.queue.waiting) == (0, 0)
        return " ".join(self.started)

    async def _job(self, name, size):
        try:
            async with self.queue.slot(name[0], size=size):
                self.started.append(name)
                await asyncio.Event().wait()
        except QueueFull:
            self.refused.append(name)

    async def _settle(self):
        for _ in range(5):
            await asyncio.sleep(0)


async def test_users_take_turns_and_each_keeps_their_order():
    work = Work(FairQueue(1))
    await work.add("a1 a2 a3 a4 b1 b2 c1")
    assert await work.drain() == "a1 a2 b1 c1 a3 b2 a4"


async def test_a_free_slot_goes_to_the_user_who_holds_the_fewest():
    work = Work(FairQueue(3))
    await work.add("a1 a2 a3 a4 b1 b2")
    await work.end("a1")
    await work.end("b1")
    assert await work.drain() == "a1 a2 a3 b1 b2 a4"


async def test_a_full_queue_refuses_the_newest_of_the_user_with_the_most():
    work = Work(FairQueue(1, max_waiting=3))
    await work.add("a1 a2 a3 a4 a5 b1 b2 c1 d1")
    assert work.refused == ["a5", "a4", "b2", "a3", "d1"]
    assert await work.drain() == "a1 a2 b1 c1"


async def test_bytes_are_shared_in_the_same_way():
    work = Work(FairQueue(1, max_bytes=100))
    await work.add("a1 a2 a3", size=45)
    await work.add("b1 b2 b3", size=5)
    await work.add("c1", size=101)
    assert work.refused == ["a3", "c1"]
    assert await work.drain() == "a1 a2 b1 b2 b3"


async def test_work_that_gives_up_keeps_no_slot_even_if_it_was_just_handed_one():
    work = Work(FairQueue(1))
    await work.add("a1 b1 c1 d1")
    with pytest.raises(QueueTimeout):
        async with work.queue.slot("e", seconds=0):
            pass
    await work.end("c1")
    await work.end("a1", "b1")
    assert await work.drain() == "a1 d1"
