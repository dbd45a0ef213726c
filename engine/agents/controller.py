"""The built-in Controller: it reads the learning curve and buys whichever of data and code is cheaper."""

from itertools import pairwise

from metatui.engine.agents.judgements import Situation
from metatui.engine.records.rounds import Action, Decision, Round
from metatui.engine.wording import duration, scientific

NEGLIGIBLE_GAIN = 0.03
FLAT_EXPONENT = 0.25
LEAST_GROWTH = 1.25
MARGIN = 0.8  # aim below the target, as the score must meet it with one standard error to spare
OPEN_ENDED_ROUNDS = 3  # at one size, when no clock ends the search


class BuiltinController:
    async def decide(self, situation: Situation) -> Decision:
        return judge(situation)


def judge(situation: Situation) -> Decision:
    action, size, reason = _judge(situation)
    return Decision(action=action, dataset_size=size, reason=reason)


def _judge(now: Situation) -> tuple[Action, int, str]:
    if now.best_mse is None:
        return "generate", now.samples, "No candidate has worked yet, so search again."
    if now.target_reached:
        met = (
            "Every target is met."
            if now.plan.targeted
            else f"The validation MSE, {scientific(now.best_mse)}, meets the target."
        )
        return "done", now.samples, met
    rounds = [row for row in now.history if row.action in ("generate", "test")]
    if now.plan.targeted:
        return _near_targets(now, rounds)
    if now.largest_size < 1.02 * now.samples:
        return _without_more_data(now, rounds)
    size = _next_size(now, rounds)
    outlook = _outlook(now)
    if reason := _why_search(now, rounds, size):
        # Dear samples are bought only once the search has had its chance with those in hand.
        dear = (size - now.samples) * now.seconds_per_sample > 5 * rounds[-1].training_seconds
        return "generate", now.samples if dear else size, f"{reason} {outlook}"
    return "test", size, outlook


def _near_targets(now: Situation, rounds: list[Round]) -> tuple[Action, int, str]:
    if now.largest_size <= now.samples:
        return "end", now.samples, "The calls for training are spent; the rest go to the final designs."
    size = min(now.largest_size, now.samples + max(4, now.samples // 2))
    unmet = "A target is not met yet: simulate the best proposals"
    if size >= 3 * (searched_at := _searched_at(rounds)):
        return "generate", size, f"{unmet}, and search again, as the code was chosen on {searched_at:,} samples."
    return "test", size, f"{unmet}, and retrain on them."


def _searched_at(rounds: list[Round]) -> int:
    return max(row.dataset_size for row in rounds if row.action == "generate")


def _without_more_data(now: Situation, rounds: list[Round]) -> tuple[Action, int, str]:
    at_size = [row for row in rounds if row.dataset_size >= now.samples / 1.02]
    scores = [row.mse for row in at_size if row.mse is not None]
    verdict = "" if now.plan.target_mse is None else " The target is out of reach with these data."
    if len(at_size) >= 3 and now.best_mse and now.best_mse > (1 - NEGLIGIBLE_GAIN) * min(scores[:-2], default=0):
        return "done", now.samples, f"The last two rounds gained under {NEGLIGIBLE_GAIN:.0%}.{verdict}"
    if now.seconds_left is None and now.plan.max_rounds is None and len(at_size) >= OPEN_ENDED_ROUNDS:
        return "end", now.samples, f"The samples are spent, and {len(at_size)} rounds have used them all.{verdict}"
    if "test" in now.actions and any(row.action == "generate" for row in at_size) and rounds[-1].action == "generate":
        return "test", now.samples, "No more samples can be had, so train the best code for longer."
    return "generate", now.samples, "No more samples can be had, so only better code can lower the error."


def _next_size(now: Situation, rounds: list[Round]) -> int:
    """Head for the forecast, in steps that are bolder the cheaper a wrong guess is."""
    doubling_seconds = now.samples * now.seconds_per_sample
    boldest = growth = 6.0 if doubling_seconds < 5 else 3.0 if doubling_seconds < 60 else 2.0
    if _is_last_round(now, rounds):  # no later one could make up for too small a step
        boldest = max(boldest, 1 + rounds[-1].training_seconds / max(doubling_seconds, 1e-9))
    if now.forecast and now.plan.target_mse:
        growth = (now.forecast.mse / (MARGIN * now.plan.target_mse)) ** min(1 / now.forecast.exponent, 3)
    # Small steps that fall short show that the forecast is too hopeful, so each is followed by a larger one.
    steps = [after.dataset_size / before.dataset_size for before, after in pairwise(rounds)]
    short = sum(1 < step < 2 for step in steps)
    size = round(now.samples * min(max(growth, LEAST_GROWTH ** (1 + short)), boldest))
    return now.largest_size if size * 1.15 > now.largest_size else int(float(f"{size:.2g}"))


def _is_last_round(now: Situation, rounds: list[Round]) -> bool:
    short_of_time = now.seconds_left is not None and now.seconds_left < 4 * rounds[-1].training_seconds
    return short_of_time or len(rounds) + 1 == now.plan.max_rounds


def _why_search(now: Situation, rounds: list[Round], size: int) -> str | None:
    if rounds[-1].action == "generate":
        return None
    searched_at = _searched_at(rounds)
    before, last = rounds[-2], rounds[-1]
    if last.mse is None:
        return "The code failed on the larger data set, so search for new code."
    if before.mse and last.mse > before.mse * (before.dataset_size / last.dataset_size) ** FLAT_EXPONENT:
        return f"The curve has flattened ({scientific(before.mse)} to {scientific(last.mse)}), so search for new code."
    simulating = (size - now.samples) * now.seconds_per_sample
    if now.samples >= (8 if _searched_in_vain(rounds) else 2) * searched_at and simulating > 5 * last.training_seconds:
        return f"More samples would take {duration(simulating)}, far longer than a search, so search first."
    if now.samples >= 5 * searched_at and size > 2 * now.samples:
        return f"The code was chosen on {searched_at:,} samples, and more data may favour another."
    return None


def _searched_in_vain(rounds: list[Round]) -> bool:
    """Whether the last search on unchanged data gained next to nothing."""
    repeats = [(a, b) for a, b in pairwise(rounds) if b.action == "generate" and b.dataset_size == a.dataset_size]
    return any(a.mse and b.mse and b.mse > (1 - NEGLIGIBLE_GAIN) * a.mse for a, b in repeats[-1:])


def _outlook(now: Situation) -> str:
    forecast = now.forecast
    if forecast is None or forecast.samples_needed is None or forecast.seconds_needed is None:
        return "More samples should lower the error."
    sizes = {row.dataset_size for row in now.history if row.mse is not None}
    if len(sizes) < 2:
        return "One size gives no slope yet: more samples will show the learning curve."
    trend = f"The error falls as samples^-{forecast.exponent:.2f}"
    needs = f"about {float(f'{forecast.samples_needed:.2g}'):,.0f} samples and {duration(forecast.seconds_needed)}"
    if forecast.reachable:
        return f"{trend}; the target needs {needs}."
    return f"{trend}, so the target looks out of reach within the budget: it would need {needs}."
