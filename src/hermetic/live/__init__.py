"""Subscriptions: WebSocket and SSE routes, LISTEN channels and tables."""
