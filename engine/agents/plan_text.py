"""The plan as the person reads it, with each default marked."""

from collections.abc import Sequence

from metatui.engine.records.plan import Plan, Problem
from metatui.engine.space.space import Parameter
from metatui.engine.spectra.response import Channel
from metatui.engine.spectra.target import Target
from metatui.engine.task import Task
from metatui.engine.wording import counted, duration, scientific

LISTED = 3


def describe_parameter(parameter: Parameter) -> str:
    return f"{parameter.name} {_range(parameter)}"


def describe_channel(channel: Channel) -> str:
    name = channel.title
    if not channel.axis:
        return f"{name} ({', '.join(channel.labels) if channel.size <= 8 else counted(channel.size, 'value')})"
    span = f"{channel.axis[0]:g}–{channel.axis[-1]:g} {channel.unit or ''}".strip()
    return f"{name} at {counted(channel.size, 'point')}, {span}"


def plan_text(plan: Plan, task: Task, problem: Problem, targets: Sequence[Target]) -> str:
    response = "; ".join(map(describe_channel, problem.response.channels)) if problem.response else ""
    lines = [
        ("Stages", " then ".join(plan.stages) + _default(task.stages)),
        ("Data", problem.source),
        ("Parameters", describe_parameters(problem.space.parameters)),
        ("Constraints", "; ".join(problem.space.constraints)),
        ("Response", response.removeprefix("response at ") or "learnt from the first result"),
        *(("Target", f"{target.name}: {target.understood}".rstrip(": ")) for target in targets[:LISTED]),
        ("Targets", f"and {len(targets) - LISTED:,} more" if len(targets) > LISTED else ""),
    ]
    if "forward" in plan.stages:
        lines += [("Surrogate", _goal(plan, task, problem)), ("Budget", _budget(plan, task))]
    if "inverse" in plan.stages:
        lines.append(("Designs", _designs(plan, task)))
    lines += [("Cost", _cost(plan, problem)), ("Policy", f"the model {task.llm.model}" if task.llm else "built-in")]
    return "\n".join(f"{label}: {text}" for label, text in lines if text)


def _default(given: object) -> str:
    return " (default)" if given is None else ""


def _range(parameter: Parameter) -> str:
    if parameter.choices:
        return f"one of {', '.join(parameter.choices)}"
    unit = f" {parameter.unit}" if parameter.unit else ""
    if parameter.fixed:
        return f"= {parameter.min:g}{unit}"
    step = f" in steps of {parameter.step:g}" if parameter.step else ""
    return f"{parameter.min:g} to {parameter.max:g}{unit}{step}"


def describe_parameters(parameters: Sequence[Parameter]) -> str:
    names_by_range: dict[str, list[str]] = {}
    for parameter in parameters:
        names_by_range.setdefault(_range(parameter), []).append(parameter.name)
    return "; ".join(f"{_listed(names)} {span}" for span, names in names_by_range.items())


def _listed(names: list[str]) -> str:
    stem = names[0].rstrip("0123456789")
    first = int(names[0].removeprefix(stem) or 0)
    is_run = len(names) > 2 and names == [f"{stem}{first + count}" for count in range(len(names))]
    return f"{names[0]}…{names[-1]}" if is_run else ", ".join(names)


def _goal(plan: Plan, task: Task, problem: Problem) -> str:
    start = f"from {counted(plan.initial_samples, 'sample')}"
    if not problem.can_simulate:
        return f"{start}, " + (f"to an MSE of {scientific(plan.target_mse)}" if plan.target_mse else "while it pays")
    start += _default(task.forward.initial_samples)
    if plan.targeted:
        return (
            f"{start}, then refined only near the target{_default(task.inverse.strategy or task.inverse.total_calls)}"
        )
    if task.forward.target_mse:
        return f"{start}, to an MSE of {scientific(plan.target_mse)}"
    value = f"{scientific(plan.target_mse)}, " if plan.target_mse else ""
    return f"{start}, to an MSE of {value}1% of the response's variance (default)"


def _budget(plan: Plan, task: Task) -> str:
    given = task.forward
    calls = (plan.total_calls, "call", task.inverse.total_calls or given.max_samples)
    limits = [
        calls if plan.targeted else (plan.max_samples, "simulation", given.max_samples),
        (plan.max_minutes, "minute", given.max_minutes),
        (plan.max_rounds, "round", given.max_rounds),
    ]
    return "at most " + ", ".join(f"{counted(limit, noun)}{_default(own)}" for limit, noun, own in limits if limit)


def _designs(plan: Plan, task: Task) -> str:
    designs = f"{plan.designs} for each target{_default(task.inverse.designs)}"
    if not plan.simulator_calls:
        return f"{designs}, unverified"
    calls = counted(plan.simulator_calls, "simulator call")
    return f"{designs}, checked with up to {calls}{_default(task.inverse.simulator_calls)}"


def _cost(plan: Plan, problem: Problem) -> str:
    if problem.by_hand:
        return "the run asks for results in batches, and waits for them"
    if not problem.can_simulate:
        return "no simulations"
    if plan.seconds_per_sample is None:
        timed = "forward" in plan.stages
        return "not known yet; the first calls are timed, and the defaults then follow that time" if timed else ""
    cost = f"about {duration(plan.seconds_per_sample)} a sample"
    calls = (plan.max_samples or 0) + plan.simulator_calls * plan.targets
    unbounded = "forward" in plan.stages and plan.max_samples is None
    return cost if unbounded else f"{cost}, so at most {duration(calls * plan.seconds_per_sample)} of simulating"
