"""What each variable of a running notebook was computed from, and whether that still holds.

A variable carries the facts that it rests on: the values of parameters, the statements that led to
it, the digests of data and of imported code. It is out of date once one of them is untrue. So a cell
that is run again unchanged spoils nothing, and an edit spoils only what was computed from it.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from types import ModuleType
from typing import Any

from voxspace.errors import InputError
from voxspace.progress import running_shell
from voxspace.record import parameters
from voxspace.record.cells import CodeCell, Fact, recognise
from voxspace.record.statements import Statement, statements


@dataclass(frozen=True)
class _Variable:
    cell: CodeCell
    facts: set[Fact]
    #: If it holds functions, the variables that they read when called.
    defers: set[str]
    #: What each cell that altered it in place has added to its facts.
    changes: dict[CodeCell, set[Fact]] = field(default_factory=dict)


class Lineage:
    """Follows the cells that run in `namespace`. Until told of one, it finds nothing out of date."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.cells: list[CodeCell] = []
        self.running = CodeCell(-1)
        self.finished = False
        self.declared: dict[str, parameters.Parameter] = {}
        self._variables: dict[str, _Variable] = {}
        self._statements: list[Statement] = []
        self._noted: set[Fact] = set()
        self._values_before: dict[str, str] = {}
        self._objects_before: dict[str, int] = {}

    def begin(self, source: str, cell_id: str | None, prompt: int) -> None:
        """A cell starts to run."""
        source = source.strip()
        cell = recognise(self.cells, source, cell_id, finished=self.finished)
        if cell is None:
            cell = CodeCell(len(self.cells), id=cell_id)
            self.cells.append(cell)
        self.forget(cell)
        cell.source = source
        cell.prompt = prompt
        self.running = cell
        self._statements = statements(source)
        self._noted = set()
        self._values_before = {name: self._value(name) for name in self.declared}
        self._objects_before = {name: id(value) for name, value in self.namespace.items()}
        cell.facts = set(self._definitions().values())

    def end(self, *, failed: bool) -> None:
        """The running cell has ended."""
        cell = self.running
        made, cell.needs = self._trace()
        if failed:
            self._keep_after_failure(made)
        else:
            self._variables |= made
        if parameters.is_parameters_cell(cell.source) and not failed:
            with suppress(NameError):  # a type that is not ours; a Record will say so
                self.declared = parameters.declared(self.namespace.get("In", []))
        self.running = CodeCell(-1)
        self._statements = []

    def forget(self, cell: CodeCell) -> None:
        """Void what a cell established, because it is deleted or about to run again."""
        cell.runs += 1
        cell.failed = False
        cell.facts = set()
        cell.needs = set()
        for variable in self._variables.values():
            variable.changes.pop(cell, None)

    def note(self, name: str, digest: str, value: object = None) -> None:
        """Make the running cell's variables, and any that holds `value`, rest on something read from disk."""
        fact = Fact(self.running, name, digest)
        self.running.facts.add(fact)
        self._noted.add(fact)
        for key, variable in self._variables.items():
            if value is not None and self.namespace.get(key) is value:
                variable.changes.setdefault(self.running, set()).add(fact)

    def needs(self) -> set[Fact]:
        """What the running cell rests on."""
        return self._trace()[1]

    def require(self, facts: set[Fact], user: CodeCell) -> None:
        """Refuse, naming the first cell to run again, unless all the facts that `user` rests on hold."""
        untrue = self._untrue(facts)
        if not untrue:
            return
        sources = {fact.cell for fact in facts if fact.cell} | {user}
        behind = [cell for cell in sources if cell.failed or self._untrue(cell.needs)]
        if not behind:
            name = min(fact.name for fact in untrue)
            raise InputError(f"{name} is left from a cell that has changed. Run the notebook from the top.")
        first = min(behind, key=lambda cell: cell.position)
        if first.failed:
            raise unfinished(first)
        cause = min(self._untrue(first.needs), key=lambda fact: (fact.cell is not None, fact.name))
        raise InputError(f"Rerun from {first}: it ran before {cause.name} changed.")

    def changed_parameter(self, values: dict[str, Any]) -> str | None:
        """The first parameter that differs from its value in `values`."""
        return next((name for name in values if self._value(name) != repr(values[name])), None)

    def _value(self, name: str) -> str:
        """A parameter's present value, in a form that does not depend on how it was typed."""
        value = self.namespace.get(name)
        try:
            return repr(self.declared[name].convert(value))
        except InputError, KeyError:
            return repr(value)

    def _untrue(self, facts: Iterable[Fact]) -> list[Fact]:
        return [fact for fact in facts if not self._holds(fact)]

    def _holds(self, fact: Fact) -> bool:
        if fact.cell is None:
            return self._value(fact.name) == fact.text
        return fact in fact.cell.facts

    def _definitions(self) -> dict[str, Fact]:
        """For each name that the running cell writes, the statements that do so."""
        texts: dict[str, str] = {}
        for statement in self._statements:
            for name in statement.binds | statement.changes:
                texts[name] = texts.get(name, "") + statement.text
        return {name: Fact(self.running, name, text) for name, text in texts.items()}

    def _trace(self) -> tuple[dict[str, _Variable], set[Fact]]:
        """Step through the running cell: the variables that it writes, and all the facts that it needs."""
        definitions = self._definitions()
        made: dict[str, _Variable] = {}
        needs: set[Fact] = set()
        for statement in self._statements:
            names = set() if statement.is_definition else set(self._reached(statement, made))
            facts = {fact for name in names for fact in self._facts(name, made)}
            needs |= facts
            for name in statement.binds:
                own = set() if statement.is_import else {definitions[name], *self._noted}
                made[name] = _Variable(self.running, facts | own, statement.defers)
            for name in statement.changes:
                variable = made.get(name) or self._variables.get(name)
                if variable and not isinstance(self.namespace.get(name), ModuleType):
                    added = (
                        variable.changes.get(self.running, set()) | facts | self._noted | {definitions[name]}
                    )
                    made[name] = replace(variable, changes=variable.changes | {self.running: added})
        return made, needs

    def _reached(self, statement: Statement, made: dict[str, _Variable]) -> Iterator[str]:
        """The names that a statement reads, itself or through the notebook's functions."""
        waiting = statement.reads | statement.defers
        seen = set(statement.binds - statement.reads)
        while waiting := waiting - seen:
            name = waiting.pop()
            seen.add(name)
            variable = made.get(name) or self._variables.get(name)
            set_below = variable and name not in made and variable.cell.position >= self.running.position
            if name in statement.reads or name in self.declared or not set_below:
                yield name
                waiting |= variable.defers if variable else set()

    def _facts(self, name: str, made: dict[str, _Variable]) -> set[Fact]:
        """What a name rests on, as the running cell sees it."""
        if name in self.declared:
            before = None if name in made else self._values_before.get(name)
            return {Fact(None, name, before or self._value(name))}
        variable = made.get(name) or self._variables.get(name)
        if variable is None:
            return set()
        facts = set(variable.facts)
        for cell, added in variable.changes.items():
            if cell.position <= self.running.position:
                facts |= added
        # A cell such as ``x = f(x)`` does not rest on its own earlier runs.
        return {fact for fact in facts if fact.cell is not self.running or self._holds(fact)}

    def _keep_after_failure(self, made: dict[str, _Variable]) -> None:
        """Mark all that the cell was to write, whether or not it got that far."""
        cell = self.running
        cell.failed = True
        cell.facts = set()
        for name, variable in made.items():
            if id(self.namespace.get(name)) != self._objects_before.get(name):
                self._variables[name] = variable
            if name in self._variables and not isinstance(self.namespace.get(name), ModuleType):
                self._variables[name].changes[cell] = {Fact(cell, name, "never true")}


def unfinished(cell: CodeCell) -> InputError:
    """The refusal to go on after a cell that failed or was stopped."""
    return InputError(f"Rerun from {cell}: it did not finish.")


def lineage_of(namespace: dict[str, Any] | None = None) -> Lineage:
    """The lineage of IPython's namespace, which is the default; for any other, one that follows no cells."""
    shell = running_shell()
    if shell and (namespace is None or namespace is shell.user_ns):
        return _follow(shell)
    return Lineage({} if namespace is None else namespace)


@cache
def _follow(shell: Any) -> Lineage:
    lineage = Lineage(shell.user_ns)

    def request() -> dict[str, Any]:
        return shell.kernel.get_parent().get("metadata", {}) if hasattr(shell, "kernel") else {}

    def before(info: Any) -> None:
        for cell in lineage.cells:
            if cell.id in request().get("deletedCells", []):
                lineage.forget(cell)
        prompt = len(shell.user_ns.get("In", []))
        lineage.begin(shell.transform_cell(info.raw_cell), info.cell_id, prompt)

    def after(result: Any) -> None:
        if result is not None:
            lineage.running.id = result.info.cell_id
        lineage.end(failed=result is None or not result.success)

    history = shell.user_ns.get("In", [""])
    lineage.begin(history[-1], None, len(history) - 1)  # the cell that is running at this moment
    shell.events.register("pre_run_cell", before)
    shell.events.register("post_run_cell", after)
    return lineage
