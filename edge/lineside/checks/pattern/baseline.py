"""What a gauge reads while nothing is wrong, estimated from its first parts.

A point is one reading, or the mean of one subgroup.
"""

import math

from msgspec import Struct
from msgspec.structs import replace

from lineside.checks.pattern.repeats import Repeats, count_repeats, repeats_of_judged
from lineside.checks.pattern.sample import (
    SLIPS_WHILE_JUDGING,
    SLIPS_WHILE_LEARNING,
    BaselineSample,
    autocorrelation,
    proven_autocorrelation,
    skewness,
)
from lineside.checks.pattern.shape import ChannelShape, departure_from_normal, learn_shape, scatter_changes
from lineside.core.numbers import format_number
from lineside.core.records import Floats

MIN_POINTS = 20
_SKEW_MARGIN = 1.5  # standard errors: few parts say little about a tail, so each is taken as somewhat longer
_HIDDEN_SKEW = 1.3  # leaving out wild readings hides part of the longer tail
_COARSE_SIGMAS = 0.4  # a step above this gets a note
_COARSEST_SIGMAS = 5.5  # a wider gap between judged readings is more likely a jump than the step of the gauge
# In standard errors. One normal baseline in fifty passes the first, which costs it little. The second is for
# parts that are being judged, so that a pattern among them is not taken for a shape.
_NOT_NORMAL, _PLAINLY_NOT_NORMAL = 2.2, 3.5
_FEWEST_POINTS_FOR_JUDGED_SHAPE = 100


class Given(Struct, frozen=True):
    """What the configuration says. `sigma` is that of single parts."""

    mean: float | None = None
    sigma: float | None = None
    autocorrelation: float | None = None
    subgroup: int = 1


class Baseline(Struct, frozen=True, kw_only=True):
    """All that the detector must know of a channel. It is stored, so a new field needs a default."""

    mean: float
    sigma: float  # of single parts
    point_sigma: float
    autocorrelation: float = 0.0  # of neighbouring points
    skew_high: float = 0.0  # how far each tail is drawn in, as a skewness
    skew_low: float = 0.0
    step: float = 0.0  # of a coarse gauge
    points: int = 0  # independent ones that it was estimated from; the threshold allows for their being few
    notes: tuple[str, ...] = ()
    shape: ChannelShape | None = None  # None for readings that are about normal
    repeats: Repeats | None = None  # None for a gauge that has not repeated itself

    def as_normal(self, reading: float) -> float:
        """Return the reading that would be as rare as this one, were the channel normal with this mean and σ."""
        return self.mean + self.sigma * self.shape.score(reading) if self.shape else reading

    def reading_at(self, score: float) -> float:
        """Return the reading that is as rare as so many σ from the mean are on a normal channel."""
        return self.shape.reading(score) if self.shape else self.mean + score * self.sigma


def as_given(given: Given) -> Baseline | None:
    """Return the baseline that the configuration gives, or None if part of it must be learned."""
    if given.mean is None or given.sigma is None:
        return None
    return Baseline(
        mean=given.mean,
        sigma=given.sigma,
        point_sigma=given.sigma / math.sqrt(given.subgroup),
        autocorrelation=given.autocorrelation or 0.0,
    )


def learn(readings: Floats, given: Given) -> Baseline | None:
    """Estimate what is not given. Return None if the readings do not vary, so that nothing says what σ is."""
    sample = BaselineSample(readings, given.subgroup)
    if given.sigma is None and not sample.gap:
        return None
    drift = sample.drift()
    baseline = _as_if_normal(sample, drift, given)
    levelled = sample.levelled(drift)
    usual, left_out = levelled[sample.usual()], int(sample.wild.sum())
    # A bad part or two on a channel that is otherwise normal must not teach it a long tail.
    without_slips = levelled[sample.usual_without_slips(SLIPS_WHILE_LEARNING)]
    if _is_not_normal(without_slips, baseline.autocorrelation, _NOT_NORMAL) and len(usual) > 2 * given.subgroup:
        shape = _placed(learn_shape(usual), usual, sample, given)
        baseline = _with_learned_shape(baseline, shape, usual, given)
        left_out = len(sample.readings) - len(usual)

    notes = list(baseline.notes)
    if left_out:
        notes.append(f"{left_out} of the baseline's {len(readings)} readings were wild, and were left out")
    if drift is not None:
        notes.append(
            f"the process drifted by {format_number(drift[-1] - drift[0], digits=3, signed=True)} while the baseline "
            "was learned; sigma leaves that out, but relearn once it is steady"
        )
    return replace(baseline, repeats=count_repeats(sample.readings), notes=tuple(notes))


def _as_if_normal(sample: BaselineSample, drift: Floats | None, given: Given) -> Baseline:
    """Estimate the baseline of readings that are normal but for some skew, from those that are not wild."""
    residuals = sample.points - (sample.points.mean() if drift is None else drift)
    count = len(residuals)
    phi = autocorrelation(residuals) if given.autocorrelation is None else given.autocorrelation
    if given.autocorrelation is None and abs(phi) < 2 / math.sqrt(count):
        phi = 0.0

    # The mean of correlated points takes more than one degree of freedom with it.
    point_sigma = math.sqrt(residuals @ residuals / max(count - (1 + phi) / (1 - phi), count / 2))
    sigma = math.sqrt(point_sigma**2 + sample.within_variance)
    if given.sigma is not None:
        sigma, point_sigma = given.sigma, sample.point_sigma(given.sigma, point_sigma)
    elif sigma < sample.gap / 2 or point_sigma < sample.gap / 2 / given.subgroup:  # the last digit is no alarm
        sigma = max(sigma, sample.gap / 2)
        point_sigma = max(point_sigma, sample.gap / 2 / math.sqrt(given.subgroup))

    skew, margin = skewness(residuals, phi), _SKEW_MARGIN * math.sqrt(6 / count)
    high, low = _tails(skew, margin)
    noted_phi = phi if abs(phi) > 3 / math.sqrt(count) else 0.0
    noted_skew = skew if abs(skew) > 2 * margin else 0.0
    return Baseline(
        mean=float(sample.points.mean()) if given.mean is None else given.mean,
        sigma=sigma,
        point_sigma=point_sigma,
        autocorrelation=phi,
        skew_high=high,
        skew_low=low,
        step=sample.step,
        points=round(count * (1 - phi**2)),
        notes=(*_coarse_note(sample.step, sigma), *_autocorrelation_note(noted_phi), *_skew_note(noted_skew)),
    )


def _is_not_normal(usual: Floats, phi: float, errors: float) -> bool:
    return departure_from_normal(usual, len(usual) * (1 - phi**2)) > errors


def _with_learned_shape(baseline: Baseline, shape: ChannelShape, usual: Floats, given: Given) -> Baseline:
    """Give the baseline a shape, and estimate again, from the normal scores, how its points scatter and follow."""
    scores = BaselineSample(shape.scores_of(usual), given.subgroup)
    of_scores = _as_if_normal(scores, None, Given(autocorrelation=given.autocorrelation, subgroup=given.subgroup))
    # Single scores have a σ of 1 by their making. Means of them have more where neighbours are alike.
    point_sigma = max(of_scores.point_sigma / of_scores.sigma, 1 / math.sqrt(given.subgroup))
    noted_phi = of_scores.autocorrelation if abs(of_scores.autocorrelation) > 3 / math.sqrt(len(scores.points)) else 0
    return replace(
        baseline,
        shape=shape,
        point_sigma=baseline.sigma * point_sigma,
        autocorrelation=of_scores.autocorrelation,
        skew_high=0.0,
        skew_low=0.0,
        points=of_scores.points,
        notes=(*_coarse_note(baseline.step, baseline.sigma), *_autocorrelation_note(noted_phi), _shape_note(shape)),
    )


def _placed(shape: ChannelShape, usual: Floats, sample: BaselineSample, given: Given) -> ChannelShape:
    """Move and stretch the shape to a given mean and σ.

    People work those out with the long tail or without it, so anything between the two counts as agreeing.
    """
    tame = sample.readings[~sample.wild]
    offset, stretch = 0.0, 1.0
    if given.mean is not None:
        offset = given.mean - _nearest_between(given.mean, tame.mean(), usual.mean())
    if given.sigma is not None:
        stretch = given.sigma / _nearest_between(given.sigma, tame.std() or usual.std(), usual.std())
    return shape.moved(float(tame.mean()), offset, stretch)


def _nearest_between(value: float, one_end: float, other_end: float) -> float:
    return float(sorted([value, one_end, other_end])[1])


def review(readings: Floats, given: Given, standing: Baseline) -> Baseline:
    """Return a given baseline with the autocorrelation, shape and coarse step that the readings put beyond doubt.

    These parts are being judged, so they may hold a pattern, which must not be learned as usual. Nothing is taken
    up unless they agree with the given values.
    """
    sample = BaselineSample(readings, given.subgroup)
    point_sigma = sample.point_sigma(standing.sigma, float(sample.points.std()))
    # Where σ is below half a step, the scatter is the gauge's last digit, and may be next to none.
    is_last_digit = given.subgroup == 1 and 2 < sample.step / standing.sigma <= _COARSEST_SIGMAS
    if is_last_digit:
        point_sigma = max(point_sigma, sample.step / 2)
    sigmas = (sample.points - standing.mean) / point_sigma
    spread = max(float(sigmas.std()), 1.0) if is_last_digit else float(sigmas.std())
    count = len(sigmas)
    phi = proven_autocorrelation(sigmas) if given.autocorrelation is None else given.autocorrelation
    repeats = repeats_of_judged(sample.readings, sample.step, standing.sigma, phi)

    usual = sample.readings[sample.usual_without_slips(SLIPS_WHILE_JUDGING)]
    if count >= _FEWEST_POINTS_FOR_JUDGED_SHAPE and _is_not_normal(usual, phi, _PLAINLY_NOT_NORMAL):
        shaped = _reviewed_shape(replace(standing, step=sample.step), usual, sample, given)
        if shaped:
            return replace(shaped, repeats=repeats)
    if not _agree(float(sigmas.mean()), spread, count, phi):
        return standing

    skew, error = skewness(sigmas - sigmas.mean(), phi), math.sqrt(6 / count)
    skew = 0.0 if abs(skew) < 2.75 * error else skew
    noted_phi = phi if given.autocorrelation is None else 0.0
    # Once much of it comes from the readings, it gets the margins of a learned baseline.
    is_estimated = bool(noted_phi) or sample.step > 1.5 * standing.sigma
    high, low = _tails(skew, _SKEW_MARGIN * error if is_estimated else 0.0)
    return Baseline(
        mean=standing.mean,
        sigma=standing.sigma,
        point_sigma=point_sigma,
        autocorrelation=phi,
        skew_high=high,
        skew_low=low,
        step=sample.step,
        points=count if is_estimated else 0,
        notes=(*_coarse_note(sample.step, standing.sigma), *_autocorrelation_note(noted_phi), *_skew_note(skew)),
        repeats=repeats,
    )


def _reviewed_shape(standing: Baseline, usual: Floats, sample: BaselineSample, given: Given) -> Baseline | None:
    """Return the given baseline with the readings' shape, or None if they change, or disagree with its mean or σ."""
    tame = sample.readings[~sample.wild]
    mean = _nearest_between(standing.mean, tame.mean(), usual.mean())
    sigma = _nearest_between(standing.sigma, tame.std(), usual.std())
    shape = _placed(learn_shape(usual), usual, sample, given)
    shaped = _with_learned_shape(standing, shape, usual, given)
    phi = max(shaped.autocorrelation, 0.0)
    agrees = _agree((mean - standing.mean) / standing.sigma, sigma / standing.sigma, len(usual), phi)
    is_steady = sample.drift() is None and not scatter_changes(shape.scores_of(usual))
    return shaped if agrees and is_steady else None


def _agree(mean: float, spread: float, count: int, phi: float) -> bool:
    """Whether so many points, with this mean and spread in given σ, are within 3.5 standard errors and a little."""
    spread_slack = 0.05 + 3.5 * math.sqrt((1 + phi**2) / (1 - phi**2) / 2 / count)
    mean_slack = 0.1 + 3.5 * math.sqrt((1 + phi) / (1 - phi) / count)
    return math.exp(-spread_slack) < spread < math.exp(spread_slack) and abs(mean) <= mean_slack


def _tails(skew: float, margin: float) -> tuple[float, float]:
    """Return how far to draw in the high tail and the low."""
    return max(0.0, margin + max(skew, _HIDDEN_SKEW * skew)), max(0.0, margin - min(skew, _HIDDEN_SKEW * skew))


def _coarse_note(step: float, sigma: float) -> list[str]:
    if step <= _COARSE_SIGMAS * sigma:
        return []
    size = f"{format_number(step, digits=3)} is {format_number(step / sigma, digits=2)} sigma"
    return [f"the gauge is coarse: its step of {size}, so small patterns hide"]


def _autocorrelation_note(phi: float) -> list[str]:
    if not phi:
        return []
    cost = "a shift or trend" if phi > 0 else "an alternation"
    return [f"readings have an autocorrelation of {phi:.2f}; that is allowed for, but {cost} shows later"]


def _skew_note(skew: float) -> list[str]:
    return [f"readings are skewed ({skew:+.1f}); the longer tail is allowed for"] if skew else []


def _shape_note(shape: ChannelShape) -> str:
    low, middle, high = (shape.reading(score) for score in (-2.576, 0, 2.576))  # which hold 99 % between them
    ends = " and ".join(format_number(end, resolution=(high - low) / 30) for end in (low, high))
    how = "not normal"
    if max(high - middle, middle - low) > 1.5 * min(high - middle, middle - low):
        how = f"skewed {'upwards' if high - middle > middle - low else 'downwards'}"
    return f"readings are {how}, with 99 in 100 between {ends}; that shape is allowed for"
