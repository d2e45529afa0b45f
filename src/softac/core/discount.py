"""How far ahead an agent looks.

A short horizon learns soonest. But in a long episode it hardly minds a failure some hundred steps
away, and a good policy then trades its survival for speed. So `auto` starts short, and lengthens.
"""

from softac.core.config import Config

FIRST_HORIZON, LAST_HORIZON = 100, 200  # in decisions; gamma is 1 - 1 / horizon
LONG_EPISODE = 1_000


def gamma_rises(config: Config, time_limit: int | None) -> bool:
    return config.gamma == "auto" and (time_limit or 0) // config.action_repeat >= LONG_EPISODE


def gamma_for(config: Config, updates: int = 0, held_until: int = 0) -> float:
    """It rises once the other schedules have run, over half as many updates.

    `held_until` puts that off, as a time limit may show itself late, and a jump upsets the policy.
    """
    if config.gamma != "auto":
        return config.gamma
    overtime = max(updates - max(config.schedule_updates, held_until), 0)
    growth: float = (LAST_HORIZON / FIRST_HORIZON) ** min(2 * overtime / config.schedule_updates, 1)
    return 1 - 1 / (FIRST_HORIZON * growth)
