"""The two learners that the paper cites as robust to a weak attacker of unknown budget."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from banditattack._core.arrays import Floats, Ints
from banditattack._core.component import Game, Rng
from banditattack._core.sampling import find_argmax_and_second_max, sample, sample_geometric
from banditattack._core.validation import Positive, PositiveProbability
from banditattack.learners.base import Learner


class RobustLearner(Learner):
    """A learner with a confidence level, and a scale factor for its published constants."""

    delta: PositiveProbability = 0.05
    scale: Positive = 1.0

    needs_bounded_rewards: ClassVar[bool] = True
    can_wait: ClassVar[bool] = False

    def compute_log_term(self, factor: int, game: Game) -> float:
        """Return ``ln(factor K log2(T) / δ)``, times the scale."""
        event_count = factor * game.arms * max(math.log2(game.horizon), 1)
        return self.scale * math.log(event_count / self.delta)


class BARBARState(NamedTuple):
    """The state of `BARBAR`. `epoch` and `rounds_left` hold one number each."""

    #: The planned pulls λ of an arm whose gap is 1.
    base_pulls: float
    epoch: Ints
    rounds_left: Floats
    gaps: Floats
    planned_pulls: Floats
    wins: Floats


class BARBAR(RobustLearner):
    """Gupta, Koren and Talwar's (2019) learner, which estimates from its last epoch only.

    An epoch plans ``λ / G²`` pulls of an arm whose estimated gap is G, and draws arms in that
    proportion. Epochs grow fourfold, so old corruption is soon outweighed.

    Parameters
    ----------
    delta : float
        The probability that its regret bound fails.
    scale : float
        Multiplies ``λ = 1024 ln(8 K log2(T) / δ)``. Below 1 the bound does not hold.
    """

    def start(self, game: Game) -> BARBARState:
        """Plan the first epoch, with every gap taken as 1."""
        base_pulls = 1024 * self.compute_log_term(8, game)
        return BARBARState(
            base_pulls,
            epoch=np.array([1]),
            rounds_left=np.array([base_pulls * game.arms]),
            gaps=np.ones(game.arms),
            planned_pulls=np.full(game.arms, base_pulls),
            wins=np.zeros(game.arms),
        )

    def choose(self, state: BARBARState, t: int, context: Floats, rng: Rng) -> int:
        """Draw an arm in proportion to its planned pulls."""
        return sample(state.planned_pulls, rng)

    def update(
        self, state: BARBARState, context: Floats, arm: int, rounds: int, reward: float
    ) -> None:
        """Add the reward to the epoch's sums, and start the next epoch when this one ends."""
        state.wins[arm] += reward
        state.rounds_left[0] -= 1
        if state.rounds_left[0] <= 0:
            self.start_next_epoch(state)

    def start_next_epoch(self, state: BARBARState) -> None:
        """Re-estimate the gaps. Means divide by the planned pulls, not the actual ones."""
        best_mean = -math.inf
        for arm, planned_pulls in enumerate(state.planned_pulls):
            best_mean = max(best_mean, state.wins[arm] / planned_pulls - state.gaps[arm] / 16)
        state.rounds_left[0] = 0
        for arm, planned_pulls in enumerate(state.planned_pulls):
            mean = state.wins[arm] / planned_pulls
            state.gaps[arm] = max(0.5 ** state.epoch[0], best_mean - mean)
            state.planned_pulls[arm] = state.base_pulls / state.gaps[arm] ** 2
            state.rounds_left[0] += state.planned_pulls[arm]
            state.wins[arm] = 0
        state.epoch[0] += 1


class EliminationState(NamedTuple):
    """The state of `EliminationRace`. Its matrices have shape (layers, arms)."""

    log_term: float
    #: The layer to update with this round's reward, or -1.
    layer_to_update: Ints
    active: Ints
    pulls: Floats
    wins: Floats
    widths: Floats
    scores: Floats


class EliminationRace(RobustLearner):
    """Lykouris, Mirrokni and Paes Leme's (2018) multi-layer active arm elimination race.

    Layer l is selected with probability 2^(-l) and keeps its own counts, so a slow layer observes
    little of any corruption. An arm that a layer finds worse than another is eliminated there and
    in every faster layer. A layer with no active arms uses the next slower one that has some.

    Parameters
    ----------
    delta : float
        The probability that its regret bound fails.
    scale : float
        Multiplies ``H = ln(4 K T log2(T) / δ)`` in the width ``sqrt(H / n) + H / n``. Below 1 the
        bound does not hold.
    """

    def start(self, game: Game) -> EliminationState:
        """Create ⌈log2 T⌉ layers with every arm active."""
        shape = (max(math.ceil(math.log2(game.horizon)), 1), game.arms)
        return EliminationState(
            self.compute_log_term(4 * game.horizon, game),
            layer_to_update=np.array([-1]),
            active=np.ones(shape, np.int64),
            pulls=np.zeros(shape),
            wins=np.zeros(shape),
            widths=np.full(shape, math.inf),
            scores=np.zeros(game.arms),
        )

    def choose(self, state: EliminationState, t: int, context: Floats, rng: Rng) -> int:
        """Select a layer, and its least pulled active arm."""
        selected_layer = sample_geometric(0.5, rng)
        if selected_layer >= len(state.active):
            selected_layer = 0
        layer = selected_layer
        while True:  # The slowest layer always has an arm left.
            for arm, is_active in enumerate(state.active[layer]):
                priority = -state.pulls[layer, arm] if layer == selected_layer else 0.0
                state.scores[arm] = priority if is_active else -math.inf
            arm = find_argmax_and_second_max(state.scores, rng)[0]
            if state.active[layer, arm]:
                state.layer_to_update[0] = layer if layer == selected_layer else -1
                return arm
            layer += 1

    def update(
        self, state: EliminationState, context: Floats, arm: int, rounds: int, reward: float
    ) -> None:
        """Update the selected layer, and eliminate the arms that it now finds suboptimal."""
        layer = state.layer_to_update[0]
        if layer < 0:
            return
        pulls, wins, widths = state.pulls[layer], state.wins[layer], state.widths[layer]
        pulls[arm] += 1
        wins[arm] += reward
        widths[arm] = math.sqrt(state.log_term / pulls[arm]) + state.log_term / pulls[arm]

        threshold = -math.inf
        for other, is_active in enumerate(state.active[layer]):
            if is_active and pulls[other] > 0:
                threshold = max(threshold, wins[other] / pulls[other] - widths[other])
        for other, is_active in enumerate(state.active[layer]):
            if (
                is_active
                and pulls[other] > 0
                and wins[other] / pulls[other] + widths[other] < threshold
            ):
                for faster_layer in range(layer + 1):
                    state.active[faster_layer, other] = 0
