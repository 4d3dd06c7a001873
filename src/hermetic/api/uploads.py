"""A name and a type for bytes that are sent as a file, since apps check both."""

_KINDS = {
    b"\x89PNG": ("png", "image/png"),
    b"GIF8": ("gif", "image/gif"),
    b"\xff\xd8\xff": ("jpg", "image/jpeg"),
    b"%PDF": ("pdf", "application/pdf"),
    b"PK\x03\x04": ("zip", "application/zip"),
    b"": ("txt", "text/plain"),
}


def named(content: bytes) -> tuple[str, bytes, str]:
    suffix, kind = next(found for start, found in _KINDS.items() if content.startswith(start))
    return f"upload.{suffix}", content, kind
