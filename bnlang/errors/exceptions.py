"""What a caller catches."""

from bnlang.errors.diagnostic import Diagnostic
from bnlang.errors.render import render


class BnError(Exception):
    """A fault in what the user gave: a model, a question, data or a path."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(render, self.diagnostics))


class ModelError(BnError):
    """A model or a question has mistakes."""


class DataError(BnError):
    """Evidence, codes or variable names do not fit the model."""


class ImpossibleEvidence(BnError):
    """The evidence has probability zero."""


class TooLarge(BnError):
    """An exact answer would pass a limit on size or memory."""


class BnWarning(UserWarning):
    """Something worth knowing that did not stop the work."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic

    def __str__(self) -> str:
        return render(self.diagnostic)
