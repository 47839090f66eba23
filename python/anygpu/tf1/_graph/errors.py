"""The exceptions of tf.errors."""

from typing import Any


class OpError(Exception):
    def __init__(self, node_def: Any = None, op: Any = None, message: str = "") -> None:
        super().__init__(message)
        self.node_def, self.op, self.message = node_def, op, message


class AbortedError(OpError): ...


class AlreadyExistsError(OpError): ...


class CancelledError(OpError): ...


class DataLossError(OpError): ...


class DeadlineExceededError(OpError): ...


class FailedPreconditionError(OpError): ...


class InternalError(OpError): ...


class InvalidArgumentError(OpError): ...


class NotFoundError(OpError): ...


class OutOfRangeError(OpError): ...


class PermissionDeniedError(OpError): ...


class ResourceExhaustedError(OpError): ...


class UnauthenticatedError(OpError): ...


class UnavailableError(OpError): ...


class UnimplementedError(OpError): ...


class UnknownError(OpError): ...
