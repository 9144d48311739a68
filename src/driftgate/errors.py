"""Errors that a user can act on. Each message names the cause and the fix."""


class DriftgateError(Exception):
    """Shown as one message, with no traceback."""


class InputError(DriftgateError):
    """A file, a flag or a setting is wrong or ambiguous. Nothing was changed."""


class NotFoundError(DriftgateError):
    """The home, stream, version, sample or report that was named does not exist."""


class ConflictError(DriftgateError):
    """The request is well formed, but the present state does not allow it."""


class VerificationError(DriftgateError):
    """A bundle or a published file is not what it claims to be."""
