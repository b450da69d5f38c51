class BrokerError(Exception):
    """The error for a refused request, or for a broker that cannot be reached.

    `code` is one of the protocol's error codes, or the client's own: `no-broker`, `no-answer` for a frozen broker, or
    `lost` for a connection that has ended.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)  # pickle calls the constructor with these
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Stopped(BrokerError):
    """The error for a lost connection, if the broker had announced that it was stopping rather than restarting."""
