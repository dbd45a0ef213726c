"""Joins the surrogate package's own modules into one script that needs nothing of metatui."""

import ast
import functools
from importlib import resources

import numpy as np

from metatui.engine.errors import InputError
from metatui.engine.search.library import KINDS
from metatui.engine.space.expressions import CONSTANTS, FUNCTIONS, parse
from metatui.engine.space.space import Space
from metatui.engine.space.symmetry import group
from metatui.engine.spectra.response import Response
from metatui.engine.surrogate.recipe import Block, Layout, Recipe

PACKAGE = "metatui.engine.surrogate"
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_HEAD = '''"""A surrogate made by metatui. Run it beside train.npz to train it, or import forward_model from it."""
'''
_TAIL = """

# ---- This problem and this recipe

LAYOUT = {layout!r}
RECIPE = {recipe!r}


def derive(x: Tensor) -> list[Tensor]:
    return [{features}]


class forward_model(Surrogate):
    def __init__(self) -> None:
        super().__init__(LAYOUT, RECIPE, derive, {network})


if __name__ == "__main__":
    main(forward_model)
"""


def layout_of(space: Space, response: Response) -> Layout:
    blocks = [Block(channel.size, channel.axis) for channel in response.channels for _ in range(channel.blocks)]
    matrices, offsets = group(space)
    maps = np.concatenate([matrices, offsets[..., None]], axis=2).tolist() if len(matrices) > 1 else []
    return Layout(
        lower=tuple(space.lower.tolist()),
        upper=tuple(space.upper.tolist()),
        choices=tuple(len(parameter.choices) for parameter in space.parameters),
        blocks=tuple(blocks),
        symmetries=tuple(tuple(map(tuple, matrix)) for matrix in maps),
    )


def assemble(recipe: Recipe, space: Space, response: Response) -> str:
    family = KINDS[recipe.kind]
    imports, bodies = zip(*(_read(name)[1:] for name in _with_needs(family.module, "program")), strict=True)
    lines = sorted({line for part in imports for line in part}, key=lambda line: (line.startswith("from"), line))
    expressions = [expression for text in space.features if (expression := parse(text)).names & set(space.names)]
    features = ", ".join(_torch_source(expression.tree, space) for expression in expressions)
    tail = _TAIL.format(layout=layout_of(space, response), recipe=recipe, features=features, network=family.network)
    return "\n".join([_HEAD, *lines, *bodies]) + tail


def _with_needs(*modules: str) -> list[str]:
    """These modules, each after those that it imports."""
    return list(dict.fromkeys(name for module in modules for name in [*_with_needs(*_read(module)[0]), module]))


@functools.cache
def _read(module: str) -> tuple[list[str], list[str], str]:
    """The sibling modules that a module imports, its other imports, and the rest of its text."""
    source = resources.files(PACKAGE).joinpath(f"{module}.py").read_text(encoding="utf-8")
    tree = ast.parse(source)
    needs, imports = [], []
    end = tree.body[0].end_lineno
    for statement in tree.body:
        if isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith(PACKAGE):
            needs.append(str(statement.module).rpartition(".")[2])
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            imports.append(ast.unparse(statement))
        else:
            continue
        end = statement.end_lineno
    body = "\n".join(source.splitlines()[end:]).strip()
    return needs, imports, f"\n\n# ---- {ast.get_docstring(tree)}\n\n{body}"


def _torch_source(node: ast.expr, space: Space) -> str:
    """A checked expression as torch code on `x`. None of the person's own text is copied."""
    match node:
        case ast.Name(id=name) if name in space.names:
            return f"x[..., {space.names.index(name)}]"
        case ast.Name(id=name):
            return f"x.new_tensor({CONSTANTS[name]!r})"
        case ast.Constant(value=int() | float() as number) if np.isfinite(number):
            return f"x.new_tensor({float(number)!r})"
        case ast.UnaryOp(op=op, operand=operand):
            return f"({'-' if isinstance(op, ast.USub) else '+'}{_torch_source(operand, space)})"
        case ast.BinOp(left=left, op=op, right=right):
            return f"({_torch_source(left, space)} {_OPERATORS[type(op)]} {_torch_source(right, space)})"
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return f"torch.{FUNCTIONS[name][0]}({', '.join(_torch_source(part, space) for part in arguments)})"
    raise InputError(f"features: {ast.unparse(node)} is not a finite real number. Use real numbers only.")
