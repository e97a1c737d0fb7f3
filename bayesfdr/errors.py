"""What the package raises on purpose. Each message gives the cause, the value and the remedy."""


class BayesFDRError(Exception):
    """Base of the errors that the command prints as one message, without a traceback."""


class InputError(BayesFDRError, ValueError):
    """The data, a file or an option cannot be used."""


class TooFewSamples(InputError):
    """The samples at hand cannot answer the question, although more of the same kind might."""


class ModelError(BayesFDRError, ValueError):
    """The model is not of the two-condition form, or does not suit the data."""


class ConvergenceError(BayesFDRError, RuntimeError):
    """A sampler or an integral did not reach the accuracy that a gene list needs."""


class BayesFDRWarning(UserWarning):
    """A fallback was taken, or the data look suspect."""
