"""Find a function's syntax tree in its file, and match arguments to its parameters."""

import ast
import gc
import os
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from polyarch.errors import CompileError
from polyarch.frontends.python.diagnostics import Refusal, error_at
from polyarch.ir.model import Location

_TAKES_MORE_ARGUMENTS, _TAKES_MORE_KEYWORDS = 0x04, 0x08  # `inspect` names these flags, but is slow to import
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Node = ast.expr | ast.stmt | ast.arg
_PARSING = threading.Lock()


class Definition:
    def __init__(self, function: FunctionType, lines: Sequence[str]) -> None:
        code = function.__code__
        self.function = function
        self.lines = lines
        self.file = code.co_filename
        self.base_name = os.path.basename(self.file)
        self.local_names = {*code.co_varnames, *code.co_cellvars}
        self.node = node = _find(code, lines)
        self.body: list[ast.stmt] = (
            [ast.copy_location(ast.Return(node.body), node.body)] if isinstance(node, ast.Lambda) else node.body
        )

    def location(self, node: Node) -> Location:
        return Location(self.base_name, node.lineno)

    def error(self, node: Node, message: str) -> CompileError:
        text = self.lines[node.lineno - 1]
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        # The tree's columns count bytes.
        columns = (len(text.encode()[:offset].decode()) for offset in (node.col_offset, end))
        return error_at(self.file, node.lineno, text, message, *columns)


def _find(code: CodeType, lines: Sequence[str]) -> FunctionNode:
    if not lines:
        raise Refusal(
            f"Python has kept no source for '{code.co_name}' ({code.co_filename}): define it in a file or a notebook"
        )
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    found = [
        node
        for node in _functions_by_line("".join(lines), code.co_name == "<lambda>").get(code.co_firstlineno, ())
        if getattr(node, "name", "<lambda>") == code.co_name
        and tuple(each.arg for each in parameter_nodes(node)) == parameters
    ]
    if len(found) > 1:  # lambdas that share a line
        columns = {position[2:] for position in code.co_positions()}
        found = [
            node
            for node in found
            if isinstance(node, ast.Lambda) and (node.body.col_offset, node.body.end_col_offset) in columns
        ]
    if len(found) != 1:
        raise Refusal(
            f"cannot find '{code.co_name}' at {code.co_filename}:{code.co_firstlineno}: "
            "if the file has changed since it was imported, import it again"
        )
    return found[0]


@lru_cache(maxsize=32)
def _functions_by_line(text: str, lambdas: bool) -> dict[int, list[FunctionNode]]:
    functions: dict[int, list[FunctionNode]] = {}
    try:
        pending: list[ast.AST] = [_parse(text)]
    except SyntaxError:
        return functions
    while pending:
        node = pending.pop()
        if isinstance(node, FunctionNode):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            functions.setdefault(first, []).append(node)
        # Most of a tree is expressions, which hold no `def`.
        pending += (child for child in ast.iter_child_nodes(node) if lambdas or not isinstance(child, ast.expr))
    return functions


def _parse(text: str) -> ast.Module:
    """Python 3.11's `ast.parse` fails if a collection lets another thread parse meanwhile: CPython's gh-106905."""
    with _PARSING:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return ast.parse(text)
        finally:
            if was_collecting:
                gc.enable()


def parameter_nodes(node: FunctionNode) -> list[ast.arg]:
    return [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]


def defaults_of(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    positional = zip(
        reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
    )
    return dict(positional) | (function.__kwdefaults__ or {})


def bind(function: FunctionType, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments by parameter, as in a call. Those left to their defaults are absent; `*more` gets a list."""
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if code.co_flags & _TAKES_MORE_KEYWORDS:
        raise Refusal(f"{name}() takes **keywords, which kernels do not support: name each parameter")
    bound = dict(zip(names[: code.co_argcount], arguments, strict=False))
    if code.co_flags & _TAKES_MORE_ARGUMENTS:
        bound[code.co_varnames[len(names)]] = list(arguments[code.co_argcount :])
    elif len(arguments) > code.co_argcount:
        raise Refusal(f"too many arguments for {name}(): remove the last {len(arguments) - code.co_argcount}")
    for keyword, value in keywords.items():
        if keyword in bound:
            raise Refusal(f"{name}() is given '{keyword}' twice: remove one")
        if keyword not in names[code.co_posonlyargcount :]:
            raise Refusal(f"{name}() takes no keyword '{keyword}' in a kernel: remove it, or pass it by position")
        bound[keyword] = value
    for parameter in names:
        if parameter not in bound and parameter not in defaults_of(function):
            raise Refusal(f"{name}() needs an argument for '{parameter}'")
    return bound
