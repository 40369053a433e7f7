"""Which of a notebook's variables each statement of a cell reads and writes."""

import ast
from typing import Any

#: Methods that change the object they are called on.
_MUTATORS = {
    *("add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "sort", "update"),
    *("fit", "set_params"),
}


class Statement(ast.NodeVisitor):
    """The global names that one top-level statement uses.

    Attributes
    ----------
    reads
        Names whose earlier value it needs.
    defers
        Names that its functions will read when they are called.
    binds, changes
        Names that it assigns, and names whose objects it alters in place.
    """

    def __init__(self, node: ast.stmt) -> None:
        self.text = ast.dump(node)
        self.is_import = isinstance(node, ast.Import | ast.ImportFrom)
        self.is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
        self.reads: set[str] = set()
        self.defers: set[str] = set()
        self.binds: set[str] = set()
        self.changes: set[str] = set()
        self.visit(node)
        self.changes -= self.binds

    def visit(self, node: Any) -> None:
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                self.reads |= {name} - self.binds
            case ast.Name(id=name):
                self.binds.add(name)
            case ast.alias():
                self.binds.add(node.asname or node.name.partition(".")[0])
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self.defers |= _free_names(node)
                self.binds.add(node.name)
            case ast.Lambda():
                self.defers |= _free_names(node) - self.binds
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self.reads |= _free_names(node) - self.binds
            case _:
                self._note_change(node)
                for child in _in_order_of_evaluation(node):
                    self.visit(child)

    def _note_change(self, node: ast.AST) -> None:
        match node:
            case ast.AugAssign(target=ast.Name(id=name)):
                self.reads |= {name} - self.binds
            case ast.ExceptHandler(name=str(name)):
                self.binds.add(name)
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store() | ast.Del()):
                self.changes |= _owner(node)
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr=method) as called)) if method in _MUTATORS:
                self.changes |= _owner(called)


def statements(source: str) -> list[Statement]:
    """The statements of a cell as IPython has translated it; none if it is not Python."""
    try:
        nodes = ast.parse(source).body
    except SyntaxError, ValueError:
        return []
    found = []
    for node in nodes:
        match node:
            case ast.Expr(ast.Call(ast.Attribute(attr=attr), [*_, ast.Constant(str(code))])) if (
                "_magic" in attr
            ):
                found += statements(code)  # such as %time and %%capture
            case _:
                found.append(Statement(node))
    return found


def _in_order_of_evaluation(node: ast.AST) -> list[ast.AST]:
    first = getattr(node, "iter", None) or getattr(node, "value", None)
    return sorted(ast.iter_child_nodes(node), key=lambda child: child is not first)


def _owner(node: ast.AST) -> set[str]:
    """The ``a`` of ``a.b[c]``, if there is one."""
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def _free_names(scope: ast.AST) -> set[str]:
    nodes = list(ast.walk(scope))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    loaded = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    assigned = {node.id for node in names if not isinstance(node.ctx, ast.Load)}
    arguments = {node.arg for node in nodes if isinstance(node, ast.arg)}
    return loaded - assigned - arguments
