"""The client's methods for long-term facts."""

from collections.abc import Sequence
from typing import Unpack

from hermes_agent.client import results
from hermes_agent.client.channel import Channel
from hermes_agent.client.requests import Who, build
from hermes_agent.client.results import RememberedFact
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb


class FactMethods:
    _channel: Channel

    async def add_fact(self, text: str, *, namespace: str | None = None, **who: Unpack[Who]) -> RememberedFact:
        """It replaces any that says nearly the same. The namespace is by default that of the agent `default`."""
        request = build(pb.AddFactRequest, who, namespace=namespace, text=text)
        return results.fact(await self._channel.call(self._channel.stub.AddFact, request))

    async def list_facts(
        self, query: str = "", *, limit: int = 50, namespace: str | None = None, **who: Unpack[Who]
    ) -> list[RememberedFact]:
        """The newest, or those that best suit a query."""
        request = build(pb.ListFactsRequest, who, namespace=namespace, query=query, limit=limit)
        return [results.fact(each) for each in (await self._channel.call(self._channel.stub.ListFacts, request)).facts]

    async def forget_facts(
        self, fact_ids: Sequence[str] = (), *, all: bool = False, namespace: str | None = None, **who: Unpack[Who]
    ) -> int:
        """These, or `all` with the summaries of earlier tasks. Returns how many facts there were."""
        request = build(pb.ForgetFactsRequest, who, namespace=namespace, fact_ids=fact_ids, all=all)
        return int((await self._channel.call(self._channel.stub.ForgetFacts, request)).facts)
