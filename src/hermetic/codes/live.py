"""The codes of subscriptions."""

CODES = {
    "X_LIVE_CLOSED": (
        "The test sent on a subscription that is closed, offline or carries messages one way only.",
        "Call `network.online()` or `reopen()` first. Only a WebSocket can send.",
    ),
    "X_LIVE_MESSAGE_UNREAD": (
        "`rows()` or `patches()` met a message that is neither rows, a patch nor a heartbeat.",
        'Pass `read=`, which returns a list of rows, `{"op": ..., "row": ...}` or None for each.',
    ),
    "X_LIVE_NO_MESSAGE": (
        "`receive()` was called, and the app has settled without sending another message.",
        "Do what makes the app send it, or assert on `messages` to show that nothing came.",
    ),
    "X_LIVE_NOT_SETTLED": (
        "The app was still working, or still sending new rows, when the wait for it ran out.",
        "End the transaction that it waits for, or raise `subscribe.timeout`. Read a stream that "
        "never rests with `receive()`.",
    ),
    "X_LIVE_REFUSED": (
        "The app did not accept a WebSocket, or did not answer with a stream of events. "
        "`meta` holds the `status`, and a WebSocket's `close_code`.",
        "Check the path, and sign in with `subscribe.as_(actor)`.",
    ),
    "X_LIVE_TABLE_UNAVAILABLE": (
        "A table cannot be followed: it is missing, unlogged or has no replica identity, its "
        "columns changed, or the server cannot decode its log.",
        "Give the table a primary key or `replica identity full`. A server of your own needs "
        "`wal_level = logical`, a free replication slot and the `test_decoding` module.",
    ),
}
