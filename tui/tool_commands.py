"""The commands that need no run."""

import json
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from metatui.engine.errors import InputError, RunError
from metatui.tui import flags
from metatui.tui.text import one_line

MOST_PLOTTED = 6
MOST_LISTED = 20


def simulate(
    system: Annotated[str, Argument(help="A built-in name, a system's TOML file, or a task file with a simulator.")],
    geometries: flags.Geometries,
    out: flags.OutFile,
    truncation: Annotated[int | None, Option(min=1, metavar="R", help="For RCWA: the orders to keep.")] = None,
) -> None:
    """Write the simulator's responses to a table of geometries."""
    import asyncio

    from metatui.engine.simulation import simulate_table
    from metatui.tui.console import Console

    console = Console(sys.stdout)
    flags.writable(out, geometries, Path(system))
    try:
        asyncio.run(simulate_table(system, geometries, out, truncation, console.counting("Simulating")))
    finally:
        console.progress("")


def inspect(file: Annotated[Path, Argument(help="Any file of spectra.")], as_json: flags.Json = False) -> None:
    """Show how a spectrum file is understood, with a plot."""
    from metatui.engine.spectra.curves import read_curves

    curves = read_curves(file)
    if as_json:
        described = [
            {"name": c.name, "x_unit": c.x_unit, "quantity": c.quantity, "x": c.x.tolist(), "y": c.y.tolist()}
            for c in curves
        ]
        print(json.dumps({"curves": described}))
        return
    from metatui.tui.plots import spectrum_text

    for number, curve in enumerate(curves[:MOST_LISTED], 1):
        axis = f"{len(curve.x):,} points from {curve.x[0]:g} to {curve.x[-1]:g} {curve.x_unit or '(no unit stated)'}"
        values = f"{curve.quantity or 'values (no quantity stated)'} from {curve.y.min():g} to {curve.y.max():g}"
        print(one_line(f"{number}. {curve.name}: {axis}; {values}"))
    if len(curves) > MOST_LISTED:
        print(f"and {len(curves) - MOST_LISTED:,} more")
    print(spectrum_text(curves[:MOST_PLOTTED], min(shutil.get_terminal_size().columns, 120), 20))


def systems(
    name: Annotated[str | None, Argument(help="One to copy, as the start of your own.")] = None,
    copy: Annotated[
        Path | None, Argument(metavar="[FILE.toml]", help="Where to copy it. Without this, it is printed.")
    ] = None,
) -> None:
    """List the built-in systems, print one, or copy one to a file."""
    from metatui.engine.physics.system import builtin_systems, system_file

    if name is None:
        for key, description in builtin_systems().items():
            print(f"{key:18}{description}")
    elif copy is None:
        print(system_file(name).read_text(encoding="utf-8"), end="")
    else:
        shutil.copyfile(system_file(name), flags.writable(_unused(copy)))


def samples(
    name: Annotated[str | None, Argument(help="One to copy, with its target and other files.")] = None,
    copy: Annotated[Path | None, Argument(metavar="[FOLDER]", help="Where to copy it. [default: its name]")] = None,
) -> None:
    """List the sample tasks, or copy one to a new folder."""
    from metatui.engine.samples_catalog import sample_tasks
    from metatui.engine.tomlfile import suggestion

    tasks = {key: (description, path) for key, description, path in sample_tasks()}
    if name is None:
        for key, (description, _) in tasks.items():
            print(f"{key:18}{description}")
    elif name not in tasks:
        raise InputError(f"There is no sample '{name}'. {suggestion(name, tasks)}")
    else:
        folder = _unused(copy or Path(name))
        shutil.copytree(tasks[name][1].parent, folder, ignore=shutil.ignore_patterns("__pycache__"))
        print(f"Try it with: metatui {folder / 'task.toml'}")


def memory(clear: Annotated[bool, Option("--clear", help="Forget all of it.")] = False) -> None:
    """Show which recipes have won on this machine. Later searches try those first."""
    from metatui.engine.agents import memory
    from metatui.engine.settings import settings_file, user_settings

    if clear:
        memory.clear()
    print("\n".join(one_line(str(entry)) for entry in memory.entries()) or "The memory is empty.")
    on = user_settings().memory
    print(
        f"It is {'on' if on else 'off'}. To change that, set memory = {'false' if on else 'true'} in {settings_file()}"
    )


def doctor(
    task: Annotated[Path | None, Argument(metavar="[TASK.toml]", help="A task whose model and CST to check.")] = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    as_json: flags.Json = False,
) -> None:
    """Check the model endpoint, AIDE, confinement, the device and CST."""
    import asyncio

    from metatui.engine import tomlfile
    from metatui.engine.doctor import diagnose
    from metatui.engine.settings import user_settings
    from metatui.engine.task import Task

    given = tomlfile.load(Task, task) if task else None
    own = given.llm if given else None
    chosen = flags.options(model, base_url, own).llm
    checks = asyncio.run(diagnose(chosen or own or user_settings().llm, given))
    if as_json:
        print(json.dumps([{"name": check.name, "ok": check.ok, "detail": check.detail} for check in checks], indent=2))
    else:
        for check in checks:
            print(f"{'ok   ' if check.ok else 'FAULT'} {one_line(f'{check.name}: {check.detail}')}")
    if faults := [check for check in checks if not check.ok]:
        raise RunError(f"{faults[0].name}: {faults[0].detail}")


def _unused(path: Path) -> Path:
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name.")
    return path


COMMANDS = (simulate, inspect, systems, samples, memory, doctor)
