"""LangGraph's agent and its caller: `python -m benchmarks.peers.langgraph_agent MODEL_URL MCP_URL`."""

import asyncio
import sys
import uuid

from langchain.agents import create_agent
from langchain_mcp_adapters.sessions import create_session
from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from benchmarks import load, workload


async def main(model_url: str, mcp_url: str) -> None:
    async with (
        create_session({"transport": "streamable_http", "url": mcp_url}) as session,  # one for all runs
        AsyncSqliteSaver.from_conn_string("checkpoints.db") as checkpoints,
    ):
        await session.initialize()
        model = ChatOpenAI(base_url=model_url, model=workload.MODEL, api_key="none", use_responses_api=False)
        agent = create_agent(model, await load_mcp_tools(session), checkpointer=checkpoints)

        async def one_run() -> object:
            state = await agent.ainvoke(
                {"messages": [{"role": "user", "content": workload.TASK}]},
                {"configurable": {"thread_id": str(uuid.uuid4())}},
                durability="sync",  # as in Hermes, a step is stored before the next begins
            )
            return state["messages"][-1].content

        await load.take_orders(one_run)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
