"""Lays the models that were taught at the line over a station's checks, as if the configuration named them."""

from collections.abc import Sequence

from msgspec.structs import replace

from lineside.checks.base import CheckSettings
from lineside.core.taught import ModelInForce
from lineside.station.setup import CheckConfig

TAUGHT_KIND = "tightening"


def teachable_check(checks: Sequence[CheckConfig], source: str) -> CheckConfig | None:
    """Return the check that teaching this tool is about: its first `tightening` check, and an active one if any is."""
    own = [check for check in checks if (check.default.kind, check.default.source) == (TAUGHT_KIND, source)]
    return min(own, key=lambda check: (check.is_trial, check.default.shadow), default=None)


def with_taught_models(checks: Sequence[CheckConfig], models: Sequence[ModelInForce]) -> list[CheckConfig]:
    """Return the checks with the active models in place, and one more check for each tool that has some on trial."""
    by_name = {check.name: check for check in checks}
    for model in models:
        if not (check := teachable_check(checks, model.source)):
            continue
        if model.in_shadow:
            name = f"{check.name} (trial)"
            by_name[name] = _with_model(by_name.get(name) or _without_models(check, name), model)
        else:
            had_no_model = not any(settings.complete() for settings in check.variants())
            by_name[check.name] = replace(_with_model(by_name[check.name], model), records_the_untaught=had_no_model)
    return list(by_name.values())


def _without_models(check: CheckConfig, name: str) -> CheckConfig:
    """Return a twin of the check in shadow, with the same budgets and nothing to judge by."""

    def emptied(settings: CheckSettings) -> CheckSettings:
        return replace(settings, model="", shadow=True)

    programs = {program: emptied(settings) for program, settings in check.programs.items()}
    positions = {place: emptied(settings) for place, settings in check.positions.items()}
    return CheckConfig(name, emptied(check.default), programs, positions, is_trial=True)


def _with_model(check: CheckConfig, model: ModelInForce) -> CheckConfig:
    """Return the check with this model for its program, at every position. All other settings stay."""

    def taught(position: str) -> CheckSettings:
        return replace(check.settings(model.program, position), model=model.name(), shadow=model.in_shadow)

    listed_as = model.program if model.program in check.programs else ""
    own = {(model.program, position): taught(position) for program, position in check.positions if program == listed_as}
    if not model.program:
        return replace(check, default=taught(""), positions=check.positions | own)
    return replace(check, programs=check.programs | {model.program: taught("")}, positions=check.positions | own)
