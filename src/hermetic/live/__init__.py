"""Follow what an app or its database pushes: WebSockets, event streams, channels and tables."""
