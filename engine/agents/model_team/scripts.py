"""The nodes of the solution tree, as a model is shown them."""

import re
from pathlib import Path
from typing import Any

from metatui.engine.agents.model_team.library import MODULE, Folded, fold
from metatui.engine.llm.prompts import prompt
from metatui.engine.records.node import OUTPUT, SCRIPT, Node, node_folder, ranked
from metatui.engine.search.coder import Brief
from metatui.engine.task import Llm

LONGEST_OUTPUT = 4000
MOST_ENTRIES = 20


def read_script(reply: str) -> tuple[str, str]:
    """The plan and the code in a model's reply."""
    reply = reply.replace("\r\n", "\n")
    blocks = list(re.finditer(r"^ *```\w* *\n(.*?)\n *```", reply, re.M | re.S))
    code = max((block[1] for block in blocks), key=len, default=reply)
    if not re.search(r"^(import|from) \w", code, re.M):
        raise ValueError("It holds no Python script. Give the whole script in one fenced code block.")
    try:
        compile(code, SCRIPT, "exec", dont_inherit=True)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"It is not one whole, valid Python script in a fenced code block: {error}.") from error
    return reply[: blocks[0].start()].replace("```", "").strip() if blocks else "", code


def node_text(run_folder: Path, node: Node, name: str) -> str:
    """Empty if it is missing. A link is not followed, as someone else's run folder could point it at any file."""
    path = node_folder(run_folder, node.id) / name
    inside = path.is_file() and path.resolve().is_relative_to(run_folder)
    return path.read_text(encoding="utf-8", errors="replace") if inside else ""


def script_of(run_folder: Path, node: Node) -> Folded:
    return fold(node_text(run_folder, node, SCRIPT), is_recipe=node.recipe is not None)


def output_of(run_folder: Path, node: Node) -> str:
    return f"{node_text(run_folder, node, OUTPUT)[-LONGEST_OUTPUT:]}\n{node.error}".strip()


def library_help(script: Folded, llm: Llm) -> str:
    return (
        f"\n\n# {MODULE}\n\n{prompt('library', llm)}\n\n```python\n{script.reference()}\n```" if script.library else ""
    )


def journal(run_folder: Path, brief: Brief) -> list[dict[str, Any]]:
    """AIDE's view of the tree: the best recipe as its seed, the other scripts that work, and today's faulty ones."""
    rows = max((node.score.rows for node in brief.nodes if node.score), default=0)
    samples = max((node.samples for node in brief.nodes), default=0)
    order = ranked(brief.nodes)
    seed = [node.id for node in order if node.recipe is not None][:1]
    own = [
        node.id
        for node in brief.nodes
        if node.recipe is None and (node.score or (node.samples == samples and node.faulty))
    ]
    shown = {*seed, *(node.id for node in order[:1]), *own[-MOST_ENTRIES:]}
    if brief.improve and brief.improve.status != "empty":
        shown.add(brief.improve.id)
    return [_entry(run_folder, brief.nodes[index], rows) for index in sorted(shown)]


def _entry(run_folder: Path, node: Node, rows: int) -> dict[str, Any]:
    analysis = node.error
    if node.score:
        analysis = (
            f"MSE {node.score.mse:.3g} on unseen rows, with {node.samples:,} samples, "
            f"{node.parameters:,} weights and {node.seconds:.0f} s of training."
        )
    return {
        "id": node.id,
        "parent": node.parent,
        "plan": f"{node.title}. {node.plan}" if node.recipe is not None else node.plan,
        "code": script_of(run_folder, node).code,
        "output": output_of(run_folder, node),
        "analysis": analysis,
        "buggy": node.status != "valid",
        "mse": node.score.mse if node.score and node.score.rows == rows else None,  # others cannot be compared
    }
