"""The statements that hold for a whole model, and the rules on where statements may stand."""

from collections.abc import Sequence

from bnlang.errors import Report, Span
from bnlang.network.mistakes import repeated
from bnlang.semantics import mistakes
from bnlang.semantics.expressions import NOT_FOR_TABLES
from bnlang.semantics.scope import Doubts
from bnlang.syntax import tree

_WHOLE_MODEL = tree.Param | tree.States | tree.SharedTable | tree.Include


class Declarations:
    """Variables and parameters share their names. Each other kind has names of its own."""

    def __init__(
        self, statements: Sequence[tree.Statement], report: Report, doubts: Doubts
    ) -> None:
        self._report, self._doubts = report, doubts
        self.params: dict[str, tree.Param] = {}
        self.state_lists: dict[str, tree.States] = {}
        self.tables: dict[str, tree.SharedTable] = {}
        self._places: dict[tuple[str, str], Span] = {}
        self._loop_variables: list[tree.Name] = []
        self._gather(statements, ())

    def claim(self, kind: str, name: tree.Name) -> bool:
        """Whether this is the name's first definition. Any other is reported."""
        key = kind, name.text
        if key not in self._places:
            self._places[key] = name.span
            return True
        first, again = self._places[key], name.span
        if first == again:
            self._report.add(mistakes.defined_in_every_turn(again, name.text))
        else:
            self._report.add(repeated(again, f"a definition of {mistakes.named(name.text)}", first))
        return False

    def check_local_names(self) -> None:
        """Once the variables are claimed. Only a table's parameter may hide a `param`."""
        hiding = [name for table in self.tables.values() for name in table.parameters]
        for name in self._loop_variables + [x for x in hiding if x.text not in self.params]:
            if first := self._places.get(("value", name.text)):
                self._report.add(
                    repeated(name.span, f"the name {mistakes.named(name.text)}", first)
                )

    def give_up(self, statements: Sequence[tree.Statement]) -> None:
        """Uses of what these would have defined are no new mistakes."""
        for statement in tree.statements_in(statements):
            if isinstance(statement, tree.Include):
                self._doubts.incomplete = True
            elif not isinstance(statement, tree.Assert | tree.Block):
                name = statement.name
                self._doubts.broken.add(
                    (name.base if isinstance(name, tree.Indexed) else name).text
                )

    def _gather(self, statements: Sequence[tree.Statement], around: tuple[tree.Block, ...]) -> None:
        for statement in statements:
            if isinstance(statement, tree.Broken | tree.BrokenBlock):
                self.give_up([statement])
            elif around and isinstance(statement, _WHOLE_MODEL | tree.Plate):
                self._report.add(mistakes.only_at_the_top(statement.span, around[-1].span))
                self.give_up([statement])
            elif isinstance(statement, tree.Loop):
                outer = [block.variable for block in around if isinstance(block, tree.Loop)]
                self._check_distinct(statement.variable, outer)
                self._loop_variables.append(statement.variable)
                self._gather(statement.body, (*around, statement))
            elif isinstance(statement, tree.Plate):
                self.claim("plate", statement.name)
                self._gather(statement.body, (*around, statement))
            elif isinstance(statement, tree.Param) and self.claim("value", statement.name):
                self.params[statement.name.text] = statement
            elif isinstance(statement, tree.States) and self.claim("states", statement.name):
                self.state_lists[statement.name.text] = statement
            elif isinstance(statement, tree.SharedTable) and self.claim("table", statement.name):
                self._shared_table(statement)

    def _shared_table(self, table: tree.SharedTable) -> None:
        self.tables[table.name.text] = table
        if table.name.text in NOT_FOR_TABLES:
            self._report.add(mistakes.built_in_name(table.name.span, table.name.text))
        for index, name in enumerate(table.parameters):
            self._check_distinct(name, table.parameters[:index])

    def _check_distinct(self, name: tree.Name, earlier: Sequence[tree.Name]) -> None:
        for other in earlier:
            if other.text == name.text:
                self._report.add(
                    repeated(name.span, f"the name {mistakes.named(name.text)}", other.span)
                )
