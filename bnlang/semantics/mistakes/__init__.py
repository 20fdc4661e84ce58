"""The wording of the mistakes that the semantic pass finds."""

from bnlang.semantics.mistakes.expressions import *  # noqa: F403
from bnlang.semantics.mistakes.formulas import *  # noqa: F403
from bnlang.semantics.mistakes.questions import *  # noqa: F403
from bnlang.semantics.mistakes.repetition import *  # noqa: F403
from bnlang.semantics.mistakes.tables import *  # noqa: F403
