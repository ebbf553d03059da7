class SqlError(Exception):
    def __init__(self, number: int, message: str) -> None:
        super().__init__(message)
        self.number = number


def unsupported(what: str) -> SqlError:
    return SqlError(50000, f"The stand-in does not know {what}.")
