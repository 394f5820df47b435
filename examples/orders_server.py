"""A small MCP server on stdio, which the other examples call."""

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent
from pydantic import BaseModel

server = MCPServer("orders", log_level="CRITICAL")


class Order(BaseModel):
    status: str
    total: float
    items: list[str]
    note: str


@server.tool()
def get_order(order_id: str) -> Order:
    """Look up an order."""
    return Order(
        status="delivered",
        total=42.5,
        items=["kettle", "teacup"],
        note="Left at the door.\nThe box was dented.",
    )


@server.tool()
def refund(order_id: str, amount: float) -> CallToolResult:
    """Refund an order. This shop's window has always closed."""
    reason = f"The refund window for {order_id} closed 3 days ago"
    return CallToolResult(content=[TextContent(type="text", text=reason)], is_error=True)


if __name__ == "__main__":
    server.run()
