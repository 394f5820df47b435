from tests.support.reporting import bot, fresh_client

__all__ = ["bot", "fresh_client"]
