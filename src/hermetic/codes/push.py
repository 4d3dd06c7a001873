"""The codes of the `push` fixture."""

CODES = {
    "X_TEST_PUSH_UNREADABLE": (
        "The app sent a push message that the device cannot decrypt. A real service answers 201 "
        "to it, and the device shows nothing.",
        "Encrypt it as one aes128gcm record, with the `p256dh` and `auth` of the subscription "
        "whose endpoint it goes to.",
    ),
}
