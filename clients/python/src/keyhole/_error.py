class Error(Exception):
    """Any failure. `status` and `code` are those of the proxy's refusal, if it was one."""

    __module__ = "keyhole"

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
