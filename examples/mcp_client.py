"""A program that uses the MCP Python client directly.

calldebug-bot run -- python examples/mcp_client.py
"""

import asyncio
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

import calldebug

calldebug.instrument()


async def main():
    script = Path(__file__).with_name("orders_server.py")
    async with Client(StdioServerParameters(command=sys.executable, args=[str(script)])) as orders:
        order = await orders.call_tool("get_order", {"order_id": "A-1042"})
    return order.structured_content["status"]


if __name__ == "__main__":
    print(asyncio.run(main()))
